//! The sandbox's errors. Each message includes its cause.

use std::{io, path::PathBuf, process::ExitStatus};

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the sandbox could not do what was asked.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the variants")]
pub enum Error {
    #[error("cannot {action} {}: {cause}", path.display())]
    Io {
        action: &'static str,
        path: PathBuf,
        cause: io::Error,
    },
    #[error("cannot {action}: {cause}")]
    System {
        action: &'static str,
        cause: io::Error,
    },
    #[error("there is no home folder to keep the sandbox in; set {variable}")]
    NoHome { variable: &'static str },
    #[error("{origin} ({}) has no executable {}", dir.display(), missing.join(", "))]
    MissingTools {
        origin: &'static str,
        dir: PathBuf,
        missing: Vec<&'static str>,
    },
    #[error("{0:?} is not a conda-forge package of the form NAME=VERSION")]
    BadPackage(String),
    #[error("cannot install {packages}: {advice}")]
    NoInstaller {
        packages: String,
        advice: &'static str,
    },
    #[error("cannot install {packages}: {program} failed ({status}); {advice}{log}")]
    Install {
        packages: String,
        program: String,
        status: ExitStatus,
        advice: &'static str,
        log: String,
    },
    #[error("{} holds files that the sandbox did not make; move them, or choose another folder", .0.display())]
    ForeignFolder(PathBuf),
    #[error("a sandbox is already running in {}", .0.display())]
    InUse(PathBuf),
    #[error("the sandbox in {} does not stop", .0.display())]
    StillRunning(PathBuf),
    #[error("the sandbox is not running")]
    NotRunning,
    #[error("an earlier Windlass started this sandbox; stop it with `sandbox down`, and try again")]
    Outdated,
    #[error("{0}")]
    Aws(String),
    #[error("{program} ended ({status}){log}")]
    Exited {
        program: String,
        status: ExitStatus,
        log: String,
    },
    #[error("gave up waiting for {what}{log}")]
    Timeout { what: &'static str, log: String },
    #[error("cannot make the sandbox's keys: {0}")]
    Keys(String),
    #[error("cannot {action}: {}", describe(cause.as_ref()))]
    Api {
        action: String,
        cause: Box<dyn std::error::Error + Send + Sync>,
    },
}

impl Error {
    pub(crate) fn io(
        action: &'static str,
        path: impl Into<PathBuf>,
    ) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io {
            action,
            path: path.into(),
            cause,
        }
    }

    pub(crate) fn system(action: &'static str) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::System { action, cause }
    }

    pub(crate) fn api<E>(action: impl Into<String>) -> impl FnOnce(E) -> Self
    where
        E: std::error::Error + Send + Sync + 'static,
    {
        move |cause| Self::Api {
            action: action.into(),
            cause: Box::new(cause),
        }
    }
}

/// An error's message. For a refused request it is only the server's message, because kube adds a dump of the whole
/// reply.
fn describe(cause: &(dyn std::error::Error + 'static)) -> String {
    match cause.downcast_ref() {
        Some(kube::Error::Api(status)) => status.message.clone(),
        _ => cause.to_string(),
    }
}
