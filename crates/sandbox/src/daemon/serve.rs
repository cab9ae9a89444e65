//! The main loop of the background process.

use std::{
    ffi::OsString,
    fs::{self, File},
    os::unix::ffi::OsStringExt,
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::{
    signal::unix::{SignalKind, signal},
    time::sleep,
};

use super::state_dir::{Aws, Ready, StateDir};
use crate::{ControlPlane, Error, Options, Result, aws, files};

const ABANDONED_CHECK: Duration = Duration::from_secs(2);

/// An add-on that runs in the sandbox beside Kubernetes, such as the operator. An error from it ends the sandbox.
pub trait Tenant {
    /// Runs before the sandbox counts as ready: the place to [`supervise`](ControlPlane::supervise) a process.
    fn start(&mut self, plane: &ControlPlane) -> impl Future<Output = Result<()>>;

    /// Runs once moto listens at `endpoint`, before anyone else is told so.
    fn use_aws(&mut self, plane: &ControlPlane, endpoint: &str)
    -> impl Future<Output = Result<()>>;
}

/// An add-on that does nothing.
struct NoAddOn;

impl Tenant for NoAddOn {
    async fn start(&mut self, _: &ControlPlane) -> Result<()> {
        Ok(())
    }

    async fn use_aws(&mut self, _: &ControlPlane, _: &str) -> Result<()> {
        Ok(())
    }
}

/// Runs the user's sandbox in this process. Returns on SIGTERM or SIGINT, or when its folder is
/// removed, and fails when one of the sandbox's processes ends.
///
/// Nothing else in [`daemon`](super) may be called from the same process.
pub async fn serve() -> Result<()> {
    serve_with(Options::default(), NoAddOn).await
}

/// Like [`serve`], with the CRDs from `options`, and with an add-on.
pub async fn serve_with(options: Options, add_on: impl Tenant) -> Result<()> {
    let listen = |kind| signal(kind).map_err(Error::system("listen for signals"));
    let mut terminate = listen(SignalKind::terminate())?;
    let mut interrupt = listen(SignalKind::interrupt())?;
    // The sandbox outlives the terminal that it was started from.
    let _ignored = listen(SignalKind::hangup())?;

    let state_dir = StateDir::locate()?;
    let lock = state_dir.become_daemon()?;
    let lock_path = state_dir.daemon_lock();
    tokio::select! {
        _ = terminate.recv() => state_dir.unpublish(),
        _ = interrupt.recv() => state_dir.unpublish(),
        () = abandoned(&lock, &lock_path) => Ok(()),
        failed = run(&state_dir, options, add_on) => failed,
    }
}

async fn run(state_dir: &StateDir, options: Options, mut add_on: impl Tenant) -> Result<()> {
    let plane = ControlPlane::start(Options {
        state_dir: Some(state_dir.cluster()),
        ..options
    })
    .await?;
    add_on.start(&plane).await?;
    let mut ready = Ready {
        kubeconfig: plane.kubeconfig_path(),
        server_url: plane.server_url().into(),
        bin_dir: plane.tools().bin_dir().into(),
        aws: Aws::Off,
    };
    state_dir.publish(&ready)?;
    let failure = loop {
        let venv = tokio::select! {
            failure = plane.failure() => break failure,
            venv = aws_request(state_dir), if !matches!(ready.aws, Aws::At(_)) => venv,
        };
        ready.aws = match aws::launch(plane.processes(), &venv, aws::AllowedUsers::Owner).await {
            Ok(endpoint) => {
                add_on.use_aws(&plane, &endpoint).await?;
                Aws::At(endpoint)
            }
            Err(error) => Aws::Failed(error.to_string()),
        };
        state_dir.publish(&ready)?;
        files::remove(&state_dir.aws_request())?;
    };
    state_dir.unpublish()?;
    Err(failure)
}

async fn aws_request(state_dir: &StateDir) -> PathBuf {
    loop {
        if let Ok(venv) = fs::read(state_dir.aws_request()) {
            return OsString::from_vec(venv).into();
        }
        sleep(files::POLL * 10).await;
    }
}

/// Resolves once the lock file is gone. No command can find the daemon then, so it would run for ever.
async fn abandoned(lock: &File, path: &Path) {
    while files::is_at(lock, path) {
        sleep(ABANDONED_CHECK).await;
    }
}
