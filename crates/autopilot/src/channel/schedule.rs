//! The schedule on which an update server is asked.

use std::{cmp::Ordering, str::FromStr, time::Duration};

use croner::{
    CivilDate, CivilDateTime, CivilTime, Cron, CronDateTime, CronError, Resolution, Weekday,
    parser::{CronParser, Seconds, Year},
};
use jiff::{
    SignedDuration, Timestamp, Zoned,
    civil::DateTime,
    tz::{AmbiguousOffset, TimeZone},
};
use windlass_engine::{GoDuration, conditions::whole_seconds};

use crate::{
    api::{StrategyType, UpdateSpec},
    options::after,
    window::Window,
};

/// An UpdateConfig's `upgradeStrategy`, parsed.
pub(super) enum Schedule {
    Periodic { period: Duration, window: Window },
    Every(Duration),
    Cron(Box<Cron>, TimeZone),
}

impl Schedule {
    pub fn of(spec: &UpdateSpec, period: Duration) -> Result<Self, String> {
        let strategy = spec.upgrade_strategy.clone().unwrap_or_default();
        match strategy.kind {
            None => Err("upgradeStrategy.type must be periodic or cron".to_owned()),
            Some(StrategyType::Cron) => {
                let text = strategy.cron.unwrap_or_default();
                let named = |why| format!("upgradeStrategy.cron {text:?} is malformed: {why}");
                Self::cron(text.trim(), TimeZone::system()).map_err(named)
            }
            Some(StrategyType::Periodic) => {
                let periodic = strategy.periodic.unwrap_or_default();
                let days = periodic.days.iter().flatten().map(String::as_str);
                let [start, length] = [&periodic.start_time, &periodic.length]
                    .map(|it| it.as_deref().unwrap_or_default());
                let window = Window::new(days, start, length, TimeZone::system());
                let window = window.map_err(|why| format!("upgradeStrategy.periodic: {why}"))?;
                Ok(Self::Periodic { period, window })
            }
        }
    }

    /// As k0s reads it: seconds come first, and the weekday may be left out.
    fn cron(text: &str, zone: TimeZone) -> Result<Self, String> {
        if let Some(period) = text.strip_prefix("@every ") {
            let period = GoDuration::from_str(period.trim()).map_err(|it| it.to_string())?;
            return Ok(Self::Every(Duration::from_secs(period.0.as_secs().max(1))));
        }
        let pattern = match (text, text.split_whitespace().count()) {
            ("" | "@hourly", _) => "0 0 * * * *".to_owned(),
            ("@daily" | "@midnight", _) => "0 0 0 * * *".to_owned(),
            ("@weekly", _) => "0 0 0 * * 0".to_owned(),
            ("@monthly", _) => "0 0 0 1 * *".to_owned(),
            ("@yearly" | "@annually", _) => "0 0 0 1 1 *".to_owned(),
            (_, 5) => format!("{text} *"),
            (_, 6) => text.to_owned(),
            _ => return Err("it needs 5 or 6 fields, of which the first is the seconds".to_owned()),
        };
        let parser = CronParser::builder().seconds(Seconds::Required);
        let parser = parser.year(Year::Disallowed).sloppy_ranges(true).build();
        let cron = parser.parse(&pattern.replace('?', "*"));
        let schedule = Self::Cron(Box::new(cron.map_err(|it| it.to_string())?), zone);
        match schedule.next(Timestamp::now()) {
            Some(_) => Ok(schedule),
            None => Err("that day never comes".to_owned()),
        }
    }

    pub fn first(&self, now: Timestamp) -> Option<Timestamp> {
        match self {
            Self::Periodic { .. } => Some(now),
            _ => self.next(now),
        }
    }

    /// A check that began before the window opened may have found it shut, so that opening is still due.
    pub fn after_check(&self, began: Timestamp, ended: Timestamp) -> Option<Timestamp> {
        (self.closed_until(began).into_iter().chain(self.next(ended))).min()
    }

    fn next(&self, now: Timestamp) -> Option<Timestamp> {
        match self {
            // A window that is shorter than the period is not missed.
            Self::Periodic { period, window } => {
                let due = after(now, *period);
                Some(window.next_opening(now).map_or(due, |it| it.min(due)))
            }
            Self::Every(period) => Some(after(whole_seconds(now), *period)),
            Self::Cron(cron, zone) => {
                let now = CronTime(whole_seconds(now).to_zoned(zone.clone()));
                Some(cron.find_next_occurrence(&now, false).ok()?.0.timestamp())
            }
        }
    }

    /// When the window opens next, if it is shut.
    pub fn closed_until(&self, now: Timestamp) -> Option<Timestamp> {
        match self {
            Self::Periodic { window, .. } if !window.is_open(now) => window.next_opening(now),
            _ => None,
        }
    }

    pub fn describe(&self, now: Timestamp) -> String {
        let first = self.next(now).unwrap_or(Timestamp::MAX);
        match (self, self.closed_until(now)) {
            (Self::Periodic { period, .. }, shut) => {
                let window = shut.map_or("is open".to_owned(), |it| format!("opens at {it}"));
                let period = GoDuration(*period);
                format!("the next check is now, then one every {period}; the window {window}")
            }
            _ => {
                let second = self.next(first).unwrap_or(Timestamp::MAX);
                format!("the next check is at {first}, and the one after at {second}")
            }
        }
    }
}

/// A zoned time that croner can work with. Its own support is for a later jiff than kube's.
#[derive(Clone)]
struct CronTime(Zoned);

impl CronDateTime for CronTime {
    fn to_civil(&self) -> CivilDateTime {
        let (it, part) = (&self.0, |part: i8| u32::from(part.unsigned_abs()));
        let (year, month, day) = (it.year().into(), part(it.month()), part(it.day()));
        let [hour, minute, second] = [it.hour(), it.minute(), it.second()].map(part);
        CivilDateTime::new(
            CivilDate::from_parts_unchecked(year, month, day),
            CivilTime::from_parts_unchecked(hour, minute, second),
        )
    }

    fn civil_weekday(&self) -> Weekday {
        let days = self.0.weekday().to_sunday_zero_offset();
        Weekday::from_days_from_sunday(days.unsigned_abs().into())
    }

    fn resolve_civil(&self, it: CivilDateTime) -> Result<Resolution<Self>, CronError> {
        let [month, day, hour, minute, second] =
            [it.month(), it.day(), it.hour(), it.minute(), it.second()]
                .map(|it| it.try_into().unwrap_or(i8::MAX));
        let year = it.year().try_into().unwrap_or(i16::MAX);
        let civil = DateTime::new(year, month, day, hour, minute, second, 0);
        let civil = civil.map_err(|_| CronError::InvalidDate)?;
        let zoned = self.0.time_zone().to_ambiguous_zoned(civil);
        let cron_time =
            |it: Result<_, jiff::Error>| it.map(Self).map_err(|_| CronError::InvalidTime);
        Ok(match zoned.offset() {
            AmbiguousOffset::Gap { .. } => Resolution::Gap,
            AmbiguousOffset::Unambiguous { .. } => Resolution::Single(cron_time(zoned.earlier())?),
            AmbiguousOffset::Fold { .. } => Resolution::Ambiguous(
                cron_time(zoned.clone().earlier())?,
                cron_time(zoned.later())?,
            ),
        })
    }

    fn checked_add_seconds(&self, seconds: i64) -> Option<Self> {
        let later = self.0.checked_add(SignedDuration::from_secs(seconds));
        later.ok().map(Self)
    }

    fn cmp_instant(&self, other: &Self) -> Ordering {
        self.0.timestamp().cmp(&other.0.timestamp())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2026-03-02 is a Monday.
    fn at(time: &str) -> Timestamp {
        format!("2026-{time}Z").parse().unwrap()
    }

    #[test]
    fn seconds_come_first_and_the_weekday_is_optional() {
        for (text, next) in [
            ("0 2 * * *", "03-02T11:02:00"),
            ("0 0 2 * * *", "03-03T02:00:00"),
            ("0 0 12 * * TUE,wed", "03-03T12:00:00"),
            ("0 0 0 15 * 5", "03-06T00:00:00"),
            ("0 5/20 * ? * *", "03-02T10:45:00"),
            ("", "03-02T11:00:00"),
            ("@weekly", "03-08T00:00:00"),
            ("@every 90m", "03-02T12:00:00"),
        ] {
            let schedule = Schedule::cron(text, TimeZone::UTC).unwrap();
            assert_eq!(
                schedule.next(at("03-02T10:30:00")),
                Some(at(next)),
                "{text}"
            );
        }
    }

    #[test]
    fn a_schedule_that_would_never_fire_is_refused() {
        for text in [
            "* * * *",
            "0 61 * * *",
            "@often",
            "@every day",
            "0 0 0 30 2",
        ] {
            assert!(Schedule::cron(text, TimeZone::UTC).is_err(), "{text}");
        }
    }

    #[test]
    fn a_window_shorter_than_the_period_is_checked_as_it_opens() {
        let window = Window::new([], "10:33", "1m", TimeZone::UTC).unwrap();
        let schedule = Schedule::Periodic {
            period: Duration::from_secs(600),
            window,
        };
        let next = schedule.next(at("03-02T10:30:00")).unwrap();
        assert_eq!(
            (next, schedule.closed_until(next)),
            (at("03-02T10:33:00"), None)
        );
        for (began, ended, due) in [
            ("10:10:00", "10:10:05", "10:20:05"),
            ("10:32:58", "10:33:02", "10:33:00"),
            ("10:33:00", "10:33:00", "10:43:00"),
            ("10:33:02", "10:33:04", "10:43:04"),
        ] {
            let [began, ended, due] = [began, ended, due].map(|it| at(&format!("03-02T{it}")));
            assert_eq!(schedule.after_check(began, ended), Some(due), "{began}");
        }
    }
}
