//! A process's resident memory, which counts the pages of its binary too.

use std::{fs, time::Duration};

use anyhow::{Context, Result};
use tokio::{process::Child, sync::watch, task::JoinSet, time::sleep};

const SAMPLE_EVERY: Duration = Duration::from_millis(100);

pub fn resident_mib(process: &Child) -> Result<f64> {
    read(process, "VmRSS:")
}

pub fn peak_mib(process: &Child) -> Result<f64> {
    read(process, "VmHWM:")
}

pub fn peak_mib_of(pid: u32) -> Result<f64> {
    read_of(pid, "VmHWM:")
}

fn read(process: &Child, field: &str) -> Result<f64> {
    read_of(process.id().context("the process has ended")?, field)
}

fn read_of(pid: u32, field: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let line = status.lines().find_map(|it| it.strip_prefix(field));
    let kib = line
        .context("the process has ended")?
        .trim_end_matches("kB");
    Ok(kib.trim().parse::<f64>()? / 1024.0)
}

/// Samples the memory of some processes together with that of their descendants, until it is dropped.
pub struct Sampler {
    peak: watch::Receiver<f64>,
    _task: JoinSet<()>,
}

impl Sampler {
    pub fn start(processes: &[Child]) -> Self {
        let pids = Vec::from_iter(processes.iter().filter_map(Child::id));
        let ((sender, peak), mut task) = (watch::channel(0.0_f64), JoinSet::new());
        task.spawn(async move {
            while !sender.is_closed() {
                let now: f64 = pids.iter().copied().map(with_descendants).sum();
                sender.send_modify(|peak| *peak = peak.max(now));
                sleep(SAMPLE_EVERY).await;
            }
        });
        Self { peak, _task: task }
    }

    pub fn peak_mib(&self) -> f64 {
        *self.peak.borrow()
    }
}

/// A process that has just ended counts as nothing.
fn with_descendants(pid: u32) -> f64 {
    let threads = fs::read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten();
    let lists = threads.filter_map(|it| fs::read_to_string(it.ok()?.path().join("children")).ok());
    let children = Vec::from_iter(lists).join(" ");
    let children = children.split_whitespace().filter_map(|it| it.parse().ok());
    read_of(pid, "VmRSS:").unwrap_or_default() + children.map(with_descendants).sum::<f64>()
}
