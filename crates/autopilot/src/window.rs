//! Maintenance windows.

use std::{str::FromStr, time::Duration};

use jiff::{
    Timestamp, ToSpan,
    civil::{Time, Weekday},
    tz::TimeZone,
};
use windlass_engine::GoDuration;

const DAYS: [&str; 7] = [
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
    "Sunday",
];

/// A stretch of time that recurs on some days of the week.
#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    /// Those on which it opens; none stands for all.
    days: Vec<Weekday>,
    start: Time,
    length: Duration,
    zone: TimeZone,
}

impl Window {
    pub fn new<'a>(
        days: impl IntoIterator<Item = &'a str>,
        start: &str,
        length: &str,
        zone: TimeZone,
    ) -> Result<Self, String> {
        let day = |name: &str| {
            let mut week = DAYS.iter().zip(Weekday::Monday.cycle_forward());
            let found = week.find(|(known, _)| known.eq_ignore_ascii_case(name));
            (found.map(|(_, day)| day)).ok_or(format!("{name:?} is not a day such as Tuesday"))
        };
        let length =
            GoDuration::from_str(length).map_err(|error| format!("its length: {error}"))?;
        if length.0.is_zero() {
            return Err("a window of no length never opens".to_owned());
        }
        Ok(Self {
            days: days.into_iter().map(day).collect::<Result<_, _>>()?,
            start: Time::strptime("%H:%M", start)
                .map_err(|_| format!("{start:?} is not a time such as 22:00"))?,
            length: length.0,
            zone,
        })
    }

    /// The openings from a week before `now` until a week after.
    fn openings(&self, now: Timestamp) -> impl Iterator<Item = Timestamp> {
        let today = now.to_zoned(self.zone.clone()).date();
        let dates = (-8..=8).filter_map(move |days: i32| today.checked_add(days.days()).ok());
        dates
            .filter(|date| self.days.is_empty() || self.days.contains(&date.weekday()))
            .filter_map(|date| self.zone.to_timestamp(date.to_datetime(self.start)).ok())
    }

    pub fn is_open(&self, now: Timestamp) -> bool {
        let last = self.openings(now).take_while(|it| *it <= now).last();
        last.is_some_and(|opened| now.duration_since(opened).unsigned_abs() < self.length)
    }

    pub fn next_opening(&self, now: Timestamp) -> Option<Timestamp> {
        self.openings(now).find(|it| *it > now)
    }
}

/// `[DAYS] HH:MM LENGTH [ZONE]`.
impl FromStr for Window {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut words = Vec::from_iter(text.split([' ', ',']).filter(|it| !it.is_empty()));
        let time = words.iter().position(|it| it.contains(':'));
        let rest = words.split_off(time.unwrap_or(words.len()));
        let (start, length, zone) = match rest[..] {
            [start, length] => (start, length, TimeZone::system()),
            [start, length, zone] => {
                let unknown = |_| format!("the operator knows no time zone {zone:?}");
                (start, length, TimeZone::get(zone).map_err(unknown)?)
            }
            _ => return Err(format!("{text:?} is not [DAYS] HH:MM LENGTH [ZONE]")),
        };
        Self::new(words, start, length, zone)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2026-03-02 is a Monday.
    fn at(time: &str) -> Timestamp {
        format!("2026-03-{time}:00Z").parse().unwrap()
    }

    #[test]
    fn a_window_spans_midnight_into_a_day_that_it_does_not_name() {
        let window: Window = "Saturday, sunday 22:00 6h UTC".parse().unwrap();
        for (time, is_open) in [
            ("07T21:59", false),
            ("07T22:00", true),
            ("08T03:59", true),
            ("08T04:00", false),
            ("09T01:00", true),
            ("09T22:30", false),
        ] {
            assert_eq!(window.is_open(at(time)), is_open, "{time}");
        }
        assert_eq!(window.next_opening(at("08T22:00")), Some(at("14T22:00")));
    }

    #[test]
    fn a_window_follows_its_zone_over_a_change_of_the_clocks() {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let window = Window::new([], "4:00", "1m", zone).unwrap();
        assert_eq!(window.next_opening(at("28T00:00")), Some(at("28T03:00")));
        assert_eq!(window.next_opening(at("29T00:00")), Some(at("29T02:00")));
    }

    #[test]
    fn each_mistake_is_named() {
        for (text, named) in [
            ("Tuesdays 13:00 2h", "Tuesdays"),
            ("25:00 2h", "25:00"),
            ("13:00 2", "\"2\""),
            ("13:00 0s", "no length"),
            ("13:00 2h Mars/Olympus", "Mars"),
            ("Monday", "HH:MM"),
        ] {
            assert!(
                text.parse::<Window>().unwrap_err().contains(named),
                "{text}"
            );
        }
    }
}
