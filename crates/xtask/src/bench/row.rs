//! One measurement beside its target.

use std::{fmt, time::Duration};

use super::results::median;

pub struct Row {
    pub what: &'static str,
    pub measured: String,
    pub target: String,
    pub is_met: bool,
}

impl Row {
    pub fn timed(what: &'static str, times: &[Duration], limit: Duration) -> Self {
        let median = median(times).unwrap_or(Duration::MAX);
        Self {
            what,
            measured: format!("{} ms (median of {})", median.as_millis(), times.len()),
            target: format!("under {} ms", limit.as_millis()),
            is_met: median < limit,
        }
    }
}

/// In Markdown.
pub fn write_table(f: &mut fmt::Formatter<'_>, title: &str, rows: &[Row]) -> fmt::Result {
    writeln!(f, "| {title} | Measured | Target | |\n|---|--:|--:|---|")?;
    for row in rows {
        let verdict = match row.is_met {
            _ if row.target.is_empty() => "",
            true => "met",
            false => "**missed**",
        };
        let (what, measured, target) = (row.what, &row.measured, &row.target);
        writeln!(f, "| {what} | {measured} | {target} | {verdict} |")?;
    }
    Ok(())
}
