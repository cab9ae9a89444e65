//! Durations in Go's syntax, such as `1m30s`.

use std::{borrow::Cow, fmt, str::FromStr, time::Duration};

use serde::{Deserialize, Serialize};

/// A duration that is never negative, and short enough to add to any instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct GoDuration(pub Duration);

/// Text that is not a [`GoDuration`].
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a duration such as 90s, 5m or 1h30m")]
pub struct MalformedDuration(String);

impl FromStr for GoDuration {
    type Err = MalformedDuration;

    fn from_str(text: &str) -> Result<Self, MalformedDuration> {
        const LONGEST: Duration = Duration::from_nanos(i64::MAX as u64);
        // kube's parser can overflow on very long numbers, which Go refuses too.
        let mut numbers = text.split(|c: char| !c.is_ascii_digit());
        let plausible = (1..64).contains(&text.len()) && numbers.all(|digits| digits.len() < 13);
        plausible
            .then(|| text.parse::<kube::core::Duration>().ok())
            .flatten()
            .filter(|parsed| !parsed.is_negative())
            .map(Duration::from)
            // What is stored has whole milliseconds, and 0 would mean the default.
            .and_then(|exact| exact.as_nanos().div_ceil(1_000_000).try_into().ok())
            .map(Duration::from_millis)
            .filter(|duration| *duration <= LONGEST)
            .map(Self)
            .ok_or_else(|| MalformedDuration(text.to_owned()))
    }
}

impl TryFrom<String> for GoDuration {
    type Error = MalformedDuration;

    fn try_from(text: String) -> Result<Self, MalformedDuration> {
        text.parse()
    }
}

impl fmt::Display for GoDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0.as_secs();
        let parts = [
            (seconds / 3600, "h"),
            (seconds / 60 % 60, "m"),
            (seconds % 60, "s"),
            (self.0.subsec_millis().into(), "ms"),
        ];
        if parts.iter().all(|(count, _)| *count == 0) {
            return f.write_str("0s");
        }
        parts
            .iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(count, unit)| write!(f, "{count}{unit}"))
    }
}

impl From<GoDuration> for String {
    fn from(duration: GoDuration) -> Self {
        duration.to_string()
    }
}

impl schemars::JsonSchema for GoDuration {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "string", "pattern": "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$"})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prints_as_people_write() {
        for (given, printed) in [
            ("600s", "10m"),
            ("1.5h", "1h30m"),
            ("1500ms", "1s500ms"),
            ("1us", "1ms"),
            ("0", "0s"),
        ] {
            assert_eq!(given.parse::<GoDuration>().unwrap().to_string(), printed);
        }
    }

    #[test]
    fn refuses_what_go_refuses_and_negatives() {
        for text in [
            "",
            "5",
            "-1s",
            "5 minutes",
            "999999999999h",
            "99999999999999999999999h",
        ] {
            assert!(text.parse::<GoDuration>().is_err(), "{text}");
        }
    }
}
