//! One measurement beside its target.

use std::fmt;

pub struct Row {
    pub what: &'static str,
    pub measured: String,
    pub target: String,
    pub is_met: bool,
}

/// In Markdown.
pub fn write_table(f: &mut fmt::Formatter<'_>, title: &str, rows: &[Row]) -> fmt::Result {
    writeln!(f, "| {title} | Measured | Target | |\n|---|--:|--:|---|")?;
    for row in rows {
        let verdict = if row.is_met { "met" } else { "**missed**" };
        let (what, measured, target) = (row.what, &row.measured, &row.target);
        writeln!(f, "| {what} | {measured} | {target} | {verdict} |")?;
    }
    Ok(())
}
