//! The user's one long-lived sandbox, kept by a background process.
//!
//! [`ensure`], [`ensure_aws`] and [`stop`] block; call them from async code through `spawn_blocking`.

mod home;
mod serve;
#[cfg(test)]
mod tests;

use std::{
    os::unix::{ffi::OsStrExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::Duration,
};

use rustix::process::{Signal, kill_process};

use self::home::{Aws, Home, Ready};
pub use self::serve::{Tenant, serve, serve_with};
use crate::{Error, Result, Tools, aws, files, tools};

/// A last resort: the daemon has deadlines of its own, and reports them better.
const START_DEADLINE: Duration = Duration::from_secs(300);
const STOP_DEADLINE: Duration = Duration::from_secs(5);

/// A sandbox that is ready for use.
#[derive(Clone, Debug)]
pub struct Running {
    /// The administrator's kubeconfig.
    pub kubeconfig: PathBuf,
    /// `https://127.0.0.1:PORT`.
    pub server_url: String,
    /// Whether this call started it.
    pub started_now: bool,
    /// The binaries that it runs, and kubectl.
    pub tools: Tools,
    /// Where moto listens, once [`ensure_aws`] has started it.
    pub aws_endpoint: Option<String>,
}

impl Running {
    fn new(ready: Ready, started_now: bool) -> Self {
        Self {
            kubeconfig: ready.kubeconfig,
            server_url: ready.server_url,
            started_now,
            tools: Tools::unchecked(ready.bin_dir),
            aws_endpoint: match ready.aws {
                Aws::At(endpoint) => Some(endpoint),
                Aws::Unsupported | Aws::Off | Aws::Failed(_) => None,
            },
        }
    }
}

/// The sandbox, if it is running and ready.
pub fn running() -> Option<Running> {
    Some(Running::new(Home::locate().ok()?.ready()?, false))
}

/// The sandbox, started in the background first if need be. `serve_command` must run a program
/// that calls [`serve`]. Of concurrent calls, one starts it and the others wait.
pub fn ensure(serve_command: Command) -> Result<Running> {
    ensure_in(&Home::locate()?, serve_command)
}

/// Has the running sandbox start moto unless it has, and returns moto's endpoint.
/// If that fails, the sandbox goes on without.
pub fn ensure_aws() -> Result<String> {
    let home = Home::locate()?;
    match home.ready().ok_or(Error::NotRunning)?.aws {
        Aws::At(endpoint) => Ok(endpoint),
        Aws::Unsupported => Err(Error::Outdated),
        // Installed here, and not in the background, so that the user sees the download.
        Aws::Off | Aws::Failed(_) => request_aws(&home, &aws::venv()?),
    }
}

fn request_aws(home: &Home, venv: &Path) -> Result<String> {
    let (_turn, request) = (home.take_turn()?, home.aws_request());
    if let Aws::At(endpoint) = home.ready().ok_or(Error::NotRunning)?.aws {
        return Ok(endpoint);
    }
    files::write(&request, venv.as_os_str().as_bytes())?;
    let is_over = || Ok(!request.exists() || home.daemon()?.is_none());
    let answered = files::holds_within(START_DEADLINE, is_over)?;
    let log = files::log_tail(&home.log());
    match home.ready().map(|ready| ready.aws) {
        Some(Aws::At(endpoint)) => Ok(endpoint),
        Some(Aws::Failed(cause)) if answered => Err(Error::Aws(cause)),
        Some(_) => Err(Error::Timeout { what: "moto", log }),
        None => Err(Error::Aws(format!("the sandbox ended{log}"))),
    }
}

/// Ends the sandbox, waits until its processes are gone, and removes its files.
/// Says whether it was running.
pub fn stop() -> Result<bool> {
    stop_in(&Home::locate()?)
}

fn ensure_in(home: &Home, serve_command: Command) -> Result<Running> {
    if let Some(ready) = home.ready() {
        return Ok(Running::new(ready, false));
    }
    // Here, and not in the background, so that the user sees the download.
    let tools = Tools::locate()?;
    let _turn = home.take_turn()?;
    // An interrupted command may have left a daemon that is still starting.
    if let Some(ready) = await_ready(home, || Ok(home.daemon()?.is_some()))? {
        return Ok(Running::new(ready, false));
    }
    let mut daemon = detach(home, &tools, serve_command)?;
    let is_alive = || Ok(matches!(daemon.try_wait(), Ok(None)));
    if let Some(ready) = await_ready(home, is_alive)? {
        // A caller that outlives the daemon should not be left with a zombie.
        std::thread::spawn(move || daemon.wait());
        return Ok(Running::new(ready, true));
    }
    let status = daemon
        .wait()
        .map_err(Error::system("wait for the sandbox"))?;
    Err(Error::Exited {
        program: "the sandbox".into(),
        status,
        log: files::log_tail(&home.log()),
    })
}

fn detach(home: &Home, tools: &Tools, mut command: Command) -> Result<Child> {
    home.retract()?;
    files::log_to(&mut command, &home.log())?;
    command
        .env(home::DIR_VARIABLE, &home.parent)
        .env(tools::BIN_VARIABLE, tools.bin_dir())
        .stdin(Stdio::null())
        .process_group(0)
        .spawn()
        .map_err(Error::io("run", command.get_program()))
}

/// `None` if the daemon ends before it is ready.
fn await_ready(home: &Home, mut is_alive: impl FnMut() -> Result<bool>) -> Result<Option<Ready>> {
    let mut ready = None;
    let settled = files::holds_within(START_DEADLINE, || {
        ready = home.ready();
        Ok(ready.is_some() || !is_alive()?)
    })?;
    if settled {
        Ok(ready)
    } else {
        Err(Error::Timeout {
            what: "the sandbox to start",
            log: files::log_tail(&home.log()),
        })
    }
}

fn stop_in(home: &Home) -> Result<bool> {
    if !home.exists() {
        return Ok(false);
    }
    let _turn = home.take_turn()?;
    let was_running = home.daemon()?.is_some();
    if !end_daemon(home, Signal::TERM)? && !end_daemon(home, Signal::KILL)? {
        return Err(Error::StillRunning(home.dir.clone()));
    }
    home.remove()?;
    Ok(was_running)
}

/// Signals the process that holds the daemon's lock at this moment, and says whether it let go.
fn end_daemon(home: &Home, signal: Signal) -> Result<bool> {
    if let Some(pid) = home.daemon()?.and_then(|lock| lock.pid) {
        // If this fails, the lock tells whether it matters.
        let _ = kill_process(pid, signal);
    }
    files::holds_within(STOP_DEADLINE, || Ok(home.daemon()?.is_none()))
}
