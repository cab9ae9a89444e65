//! The user's one long-lived sandbox, kept by a background process.
//!
//! [`ensure`], [`ensure_aws`] and [`stop`] block; call them from async code through `spawn_blocking`.

mod serve;
mod state_dir;
#[cfg(test)]
mod tests;

use std::{
    os::unix::{ffi::OsStrExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::Duration,
};

use rustix::process::{Signal, kill_process};

pub use self::serve::{Tenant, serve, serve_with};
use self::state_dir::{Aws, Ready, StateDir};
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
    Some(Running::new(StateDir::locate().ok()?.ready()?, false))
}

/// The sandbox, started in the background first if need be. `serve_command` must run a program
/// that calls [`serve`]. Of concurrent calls, one starts it and the others wait.
pub fn ensure(serve_command: Command) -> Result<Running> {
    ensure_in(&StateDir::locate()?, serve_command)
}

/// Has the running sandbox start moto unless it has, and returns moto's endpoint.
/// If that fails, the sandbox goes on without.
pub fn ensure_aws() -> Result<String> {
    let state_dir = StateDir::locate()?;
    match state_dir.ready().ok_or(Error::NotRunning)?.aws {
        Aws::At(endpoint) => Ok(endpoint),
        Aws::Unsupported => Err(Error::Outdated),
        // Installed here, and not in the background, so that the user sees the download.
        Aws::Off | Aws::Failed(_) => request_aws(&state_dir, &aws::venv()?),
    }
}

fn request_aws(state_dir: &StateDir, venv: &Path) -> Result<String> {
    let (_lock, request) = (state_dir.lock_commands()?, state_dir.aws_request());
    if let Aws::At(endpoint) = state_dir.ready().ok_or(Error::NotRunning)?.aws {
        return Ok(endpoint);
    }
    files::write(&request, venv.as_os_str().as_bytes())?;
    let is_over = || Ok(!request.exists() || state_dir.daemon()?.is_none());
    let answered = files::poll_until(START_DEADLINE, is_over)?;
    let log = files::log_tail(&state_dir.log());
    match state_dir.ready().map(|ready| ready.aws) {
        Some(Aws::At(endpoint)) => Ok(endpoint),
        Some(Aws::Failed(cause)) if answered => Err(Error::Aws(cause)),
        Some(_) => Err(Error::Timeout { what: "moto", log }),
        None => Err(Error::Aws(format!("the sandbox ended{log}"))),
    }
}

/// Ends the sandbox, waits until its processes are gone, and removes its files.
/// Says whether it was running.
pub fn stop() -> Result<bool> {
    stop_in(&StateDir::locate()?)
}

fn ensure_in(state_dir: &StateDir, serve_command: Command) -> Result<Running> {
    if let Some(ready) = state_dir.ready() {
        return Ok(Running::new(ready, false));
    }
    // The tools are installed here, and not in the background, so that the user sees the download.
    let tools = Tools::locate()?;
    let _lock = state_dir.lock_commands()?;
    // An interrupted command may have left a daemon that is still starting.
    if let Some(ready) = await_ready(state_dir, || Ok(state_dir.daemon()?.is_some()))? {
        return Ok(Running::new(ready, false));
    }
    let mut daemon = detach(state_dir, &tools, serve_command)?;
    let is_alive = || Ok(matches!(daemon.try_wait(), Ok(None)));
    if let Some(ready) = await_ready(state_dir, is_alive)? {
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
        log: files::log_tail(&state_dir.log()),
    })
}

fn detach(state_dir: &StateDir, tools: &Tools, mut command: Command) -> Result<Child> {
    state_dir.unpublish()?;
    files::log_to(&mut command, &state_dir.log())?;
    command
        .env(state_dir::DIR_VARIABLE, &state_dir.parent)
        .env(tools::BIN_VARIABLE, tools.bin_dir())
        .stdin(Stdio::null())
        .process_group(0)
        .spawn()
        .map_err(Error::io("run", command.get_program()))
}

/// `None` if the daemon ends before it is ready.
fn await_ready(
    state_dir: &StateDir,
    mut is_alive: impl FnMut() -> Result<bool>,
) -> Result<Option<Ready>> {
    let mut ready = None;
    let settled = files::poll_until(START_DEADLINE, || {
        ready = state_dir.ready();
        Ok(ready.is_some() || !is_alive()?)
    })?;
    if settled {
        Ok(ready)
    } else {
        Err(Error::Timeout {
            what: "the sandbox to start",
            log: files::log_tail(&state_dir.log()),
        })
    }
}

fn stop_in(state_dir: &StateDir) -> Result<bool> {
    if !state_dir.exists() {
        return Ok(false);
    }
    let _lock = state_dir.lock_commands()?;
    let was_running = state_dir.daemon()?.is_some();
    if !end_daemon(state_dir, Signal::TERM)? && !end_daemon(state_dir, Signal::KILL)? {
        return Err(Error::StillRunning(state_dir.dir.clone()));
    }
    state_dir.remove()?;
    Ok(was_running)
}

/// Signals the process that holds the daemon's lock at this moment, and says whether it let go.
fn end_daemon(state_dir: &StateDir, signal: Signal) -> Result<bool> {
    if let Some(pid) = state_dir.daemon()?.and_then(|lock| lock.pid) {
        // If this fails, the lock tells whether it matters.
        let _ = kill_process(pid, signal);
    }
    files::poll_until(STOP_DEADLINE, || Ok(state_dir.daemon()?.is_none()))
}
