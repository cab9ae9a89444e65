//! A process's resident memory, which counts the pages of its binary too.

use std::fs;

use anyhow::{Context, Result};
use tokio::process::Child;

pub fn resident_mib(process: &Child) -> Result<f64> {
    read(process, "VmRSS:")
}

pub fn peak_mib(process: &Child) -> Result<f64> {
    read(process, "VmHWM:")
}

fn read(process: &Child, field: &str) -> Result<f64> {
    let pid = process.id().context("the process has ended")?;
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let line = status.lines().find_map(|it| it.strip_prefix(field));
    let kib = line
        .context("the process has ended")?
        .trim_end_matches("kB");
    Ok(kib.trim().parse::<f64>()? / 1024.0)
}
