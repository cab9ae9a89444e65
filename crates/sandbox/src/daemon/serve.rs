//! The background process itself.

use std::{fs::File, path::Path, time::Duration};

use tokio::{
    signal::unix::{SignalKind, signal},
    time::sleep,
};

use super::home::{Home, Ready};
use crate::{ControlPlane, Error, Options, Result, files};

const ABANDONED_CHECK: Duration = Duration::from_secs(2);

/// Runs the user's sandbox in this process. Returns on SIGTERM or SIGINT, or when its folder is
/// removed, and fails when one of the sandbox's processes ends.
///
/// Nothing else in [`daemon`](super) may be called from the same process.
pub async fn serve() -> Result<()> {
    serve_with(Options::default(), async |_| Ok(())).await
}

/// Like [`serve`], with CRDs from `options`, and with `prepare` run before the sandbox counts as
/// ready: the place to [`supervise`](ControlPlane::supervise) one more process.
pub async fn serve_with(
    options: Options,
    prepare: impl AsyncFnOnce(&ControlPlane) -> Result<()>,
) -> Result<()> {
    let listen = |kind| signal(kind).map_err(Error::system("listen for signals"));
    let mut terminate = listen(SignalKind::terminate())?;
    let mut interrupt = listen(SignalKind::interrupt())?;
    // The sandbox outlives the terminal that it was started from.
    let _ignored = listen(SignalKind::hangup())?;

    let home = Home::locate()?;
    let lock = home.become_daemon()?;
    let lock_path = home.daemon_lock();
    tokio::select! {
        _ = terminate.recv() => home.retract(),
        _ = interrupt.recv() => home.retract(),
        () = abandoned(&lock, &lock_path) => Ok(()),
        failed = run(&home, options, prepare) => failed,
    }
}

async fn run(
    home: &Home,
    options: Options,
    prepare: impl AsyncFnOnce(&ControlPlane) -> Result<()>,
) -> Result<()> {
    let plane = ControlPlane::start(Options {
        state_dir: Some(home.cluster()),
        ..options
    })
    .await?;
    prepare(&plane).await?;
    home.publish(&Ready {
        kubeconfig: plane.kubeconfig_path(),
        server_url: plane.server_url().into(),
        bin_dir: plane.tools().bin_dir().into(),
    })?;
    let failure = plane.failure().await;
    home.retract()?;
    Err(failure)
}

/// Without its lock file no command can find the daemon, and it would run for ever.
async fn abandoned(lock: &File, path: &Path) {
    while files::is_at(lock, path) {
        sleep(ABANDONED_CHECK).await;
    }
}
