//! The processor time and the peak memory of a process, as Linux reports them.

use std::{fmt, fs, pin::pin, process::Stdio, time::Duration};

use anyhow::{Context, Result};
use tokio::{
    process::{Child, Command},
    time::{sleep, timeout},
};

use crate::{bench::memory, process};

/// `/proc` counts in hundredths of a second, whatever the kernel's own tick is.
const TICK: Duration = Duration::from_millis(10);
const POLL_EVERY: Duration = Duration::from_millis(5);
const IDLE_FOR: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub struct Usage {
    /// User and system time, with that of the children that it has waited for.
    pub cpu: Duration,
    pub peak_mib: f64,
}

impl Usage {
    /// Runs a process that must succeed. No other child of ours may end meanwhile.
    pub async fn of_run(mut command: Command) -> Result<Self> {
        let (_, before) = cpu_times("self")?;
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let child = command.spawn().context("cannot start Windlass")?;
        let pid = child.id().context("the process has ended")?;
        let mut ended = pin!(timeout(process::DEADLINE, child.wait_with_output()));
        let mut peak_mib = 0.0_f64;
        let output = loop {
            // The kernel keeps the peak, but only for as long as the process lives.
            peak_mib = peak_mib.max(memory::peak_mib_of(pid).unwrap_or_default());
            if let Ok(output) = timeout(POLL_EVERY, &mut ended).await {
                break output.context("Windlass did not end")??;
            }
        };
        process::stdout_of_success(&command, &output)?;
        let cpu = cpu_times("self")?.1.saturating_sub(before);
        Ok(Self { cpu, peak_mib })
    }

    /// What a running process has used since its start, once it has nothing left to do.
    pub async fn once_idle(child: &Child) -> Result<Self> {
        let pid = child.id().context("the process has ended")?.to_string();
        let used = || cpu_times(&pid).map(|(own, children)| own + children);
        let idle = async {
            loop {
                let before = used()?;
                sleep(IDLE_FOR).await;
                let cpu = used()?;
                if cpu <= before + TICK {
                    return anyhow::Ok(cpu);
                }
            }
        };
        let cpu = timeout(process::DEADLINE, idle).await;
        Ok(Self {
            cpu: cpu.context("the process never became idle")??,
            peak_mib: memory::peak_mib(child)?,
        })
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (cpu, peak) = (self.cpu.as_secs_f64(), self.peak_mib);
        write!(f, "CPU {cpu:.2} s, peak {peak:.1} MiB")
    }
}

/// A process's own time, and that of the children that it has waited for.
fn cpu_times(pid: &str) -> Result<(Duration, Duration)> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    parse_times(&stat).with_context(|| format!("cannot parse /proc/{pid}/stat"))
}

fn parse_times(stat: &str) -> Option<(Duration, Duration)> {
    // The program's name comes before the third field, and may hold spaces and brackets.
    let fields = Vec::from_iter(stat.rsplit_once(')')?.1.split_whitespace());
    let time = |number: usize| Some(TICK * fields.get(number - 3)?.parse::<u32>().ok()?);
    Some((time(14)? + time(15)?, time(16)? + time(17)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn user_and_system_time_are_added_up() {
        let stat = "7 (a) b) R 1 1 1 0 -1 4194304 100 0 0 0 150 50 270 30 20 0 1";
        let seconds = Duration::from_secs;
        assert_eq!(parse_times(stat), Some((seconds(2), seconds(3))));
    }
}
