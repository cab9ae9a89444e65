//! One measurement beside its target.

use std::{fmt, time::Duration};

use super::results::{median, median_of};

pub struct Row {
    pub what: &'static str,
    pub measured: String,
    pub target: String,
    pub is_met: bool,
}

impl Row {
    pub fn at_most(what: &'static str, figures: &[f64], limit: f64, unit: &str) -> Self {
        let median = median_of(figures);
        let rounded = (median * 10.0).round() / 10.0;
        Self {
            what,
            measured: format!("{rounded} {unit} (median of {})", figures.len()),
            target: format!("at most {limit} {unit}"),
            is_met: median <= limit,
        }
    }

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
