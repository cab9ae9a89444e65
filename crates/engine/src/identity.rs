//! Names this process in a Lease, and tells whether a holder is a dead process of this machine.
//!
//! An identity reads `ada@laptop pid 4321 (start 98765, machine 0f3a9c1d22b7e654)`, or where it
//! must fit in a label, ends in `4321-98765-0f3a9c1d22b7e654`.

use std::{env, fs, process};

use rustix::{
    io::Errno,
    process::{Pid, getuid, test_kill_process},
};

use crate::digest::sha256_hex;

/// The identity of this process, for people to read.
pub fn own() -> String {
    let pid = process::id();
    let who = format!("{}@{}", user(), host());
    match (machine(), Stat::read(&pid.to_string())) {
        (Some(machine), Some(stat)) => spell(&who, pid, stat.start, &machine),
        _ => format!("{who} pid {pid} (since {})", jiff::Timestamp::now()),
    }
}

/// The identity of this process, in a form that fits in a label.
pub fn own_as_label() -> String {
    let pid = process::id();
    match (machine(), Stat::read(&pid.to_string())) {
        (Some(machine), Some(stat)) => format!("{pid}-{}-{machine}", stat.start),
        _ => sha256_hex(own().as_bytes()).chars().take(32).collect(),
    }
}

/// Whether the holder is a process of this machine that has ended. True only when it is certain.
pub fn is_dead(holder: &str) -> bool {
    let Some((pid, start)) = machine().and_then(|machine| process_on(&machine, holder)) else {
        return false;
    };
    // /proc can hide the processes of other users, so a missing file proves nothing.
    test_kill_process(pid) == Err(Errno::SRCH)
        || Stat::read(&pid.as_raw_nonzero().to_string())
            .is_some_and(|stat| stat.has_ended || stat.start != start)
}

fn spell(who: &str, pid: u32, start: u64, machine: &str) -> String {
    format!("{who} pid {pid} (start {start}, machine {machine})")
}

/// The pid and start time of a holder that ran on `machine`.
fn process_on(machine: &str, holder: &str) -> Option<(Pid, u64)> {
    let (pid, start) = match holder.strip_suffix(&format!(", machine {machine})")) {
        Some(rest) => rest.rsplit_once(" pid ")?.1.split_once(" (start ")?,
        None => holder
            .strip_suffix(&format!("-{machine}"))?
            .rsplit('.')
            .next()?
            .split_once('-')?,
    };
    let pid = Pid::from_raw(pid.parse().ok().filter(|pid| *pid > 0)?)?;
    Some((pid, start.parse().ok()?))
}

fn user() -> String {
    let named = |variable| env::var(variable).ok().filter(|name| !name.is_empty());
    let name = named("USER").or_else(|| named("LOGNAME"));
    name.unwrap_or_else(|| format!("uid{}", getuid().as_raw()))
}

/// The name of this machine.
pub fn host() -> String {
    let system = rustix::system::uname();
    system.nodename().to_string_lossy().into_owned()
}

/// Equal for two processes only if pids and start times mean the same to both.
fn machine() -> Option<String> {
    // A /proc that was mounted in another pid namespace describes other processes.
    if fs::read_link("/proc/self").ok()?.to_str()? != process::id().to_string() {
        return None;
    }
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let pids = fs::read_link("/proc/self/ns/pid").ok()?;
    // A time namespace shifts start times. Older kernels have none.
    let clock = fs::read_link("/proc/self/ns/time").unwrap_or_default();
    // Machines restored from one snapshot share a boot id, hence the host's name.
    let all = format!("{boot} {} {} {}", pids.display(), clock.display(), host());
    sha256_hex(all.as_bytes()).get(..16).map(str::to_owned)
}

/// The fields of `/proc/<pid>/stat` that tell whether a process is still the same one.
struct Stat {
    /// Only its parent's `wait` is missing.
    has_ended: bool,
    /// In clock ticks since boot.
    start: u64,
}

impl Stat {
    fn read(pid: &str) -> Option<Self> {
        let bytes = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        // The program's name comes first, in brackets, and can hold anything.
        let mut fields = text.rsplit_once(')')?.1.split_whitespace();
        Some(Self {
            has_ended: matches!(fields.next()?, "Z" | "X"),
            start: fields.nth(18)?.parse().ok()?,
        })
    }
}

#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests {
    use std::process::{Child, Command, Stdio};

    use rustix::process::{WaitId, WaitIdOptions, waitid};

    use super::*;

    /// A process that lives until it is killed or dropped, and its start time.
    #[expect(
        clippy::disallowed_methods,
        reason = "the test decides when it is reaped"
    )]
    fn child() -> (Child, u64) {
        let child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        let start = Stat::read(&child.id().to_string()).unwrap().start;
        (child, start)
    }

    fn here(pid: u32, start: u64) -> String {
        spell("ada@laptop", pid, start, &machine().unwrap())
    }

    #[test]
    fn this_process_is_recognised_and_alive() {
        for holder in [own(), format!("windlass.{}", own_as_label())] {
            let (pid, _) = process_on(&machine().unwrap(), &holder).unwrap();
            assert_eq!(pid, rustix::process::getpid());
            assert!(!is_dead(&holder));
        }
    }

    #[test]
    fn a_killed_process_is_dead_before_and_after_it_is_reaped() {
        let (mut child, start) = child();
        let holder = here(child.id(), start);
        assert!(!is_dead(&holder));
        child.kill().unwrap();
        let unreaped = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        waitid(WaitId::Pid(Pid::from_child(&child)), unreaped).unwrap();
        assert!(is_dead(&holder));
        child.wait().unwrap();
        assert!(is_dead(&holder));
    }

    #[test]
    fn a_holder_whose_pid_has_been_reused_is_dead() {
        let start = Stat::read("self").unwrap().start;
        assert!(is_dead(&here(process::id(), start + 1)));
    }

    #[test]
    fn nothing_is_known_of_other_holders() {
        let (mut child, start) = child();
        child.wait().unwrap();
        let elsewhere = spell("ada@laptop", child.id(), start, "0123456789abcdef");
        let negative = here(7, start).replace("pid 7", "pid -7");
        for holder in [&*elsewhere, &negative, &here(0, start), "operator-0", ""] {
            assert!(!is_dead(holder), "{holder}");
        }
    }
}
