//! Runs moto, an in-memory imitation of AWS, on loopback.

use std::{
    fs,
    path::{Path, PathBuf},
};

use tokio::time::{sleep, timeout};

use crate::{
    Error, Result,
    control_plane::{Folder, Processes, STEP_DEADLINE, blocking},
    files, tools,
};

const NAME: &str = "moto";
const FOLDER: &str = "moto-5.2.7";
/// The extra `server` includes what each service needs.
const REQUIREMENT: &str = "moto[server]==5.2.7";
/// Roughly what it takes on disk. It only scales the progress bar.
const BYTES: u64 = 230_000_000;

/// The region of a client that names none.
pub const REGION: &str = "us-east-1";

/// A running moto. It ends when it is dropped, or when this process ends in any way.
///
/// It does not depend on the runtime that started it, so tests can share one from a static.
pub struct Moto {
    endpoint: String,
    _processes: Processes,
}

impl Moto {
    /// Installs moto unless the user's cache has it, and returns once it takes requests.
    pub async fn start() -> Result<Self> {
        let venv = blocking(venv).await?;
        let processes = Processes::new(Folder::temporary()?)?;
        Ok(Self {
            endpoint: launch(&processes, &venv, AllowedUsers::Anyone).await?,
            _processes: processes,
        })
    }

    /// `http://127.0.0.1:PORT`.
    pub fn endpoint(&self) -> String {
        self.endpoint.clone()
    }
}

/// Puts moto in the user's cache unless it is there. Blocks for as long as that takes.
pub fn install() -> Result<()> {
    venv().map(drop)
}

/// The variables that aim an AWS SDK or the aws CLI at `endpoint`, and keep it from the user's
/// profiles and from the metadata service. They are enough in an environment with no other `AWS_*`.
pub fn environment(endpoint: &str) -> [(&'static str, &str); 7] {
    [
        ("AWS_ENDPOINT_URL", endpoint),
        ("AWS_REGION", REGION),
        ("AWS_ACCESS_KEY_ID", "sandbox"),
        ("AWS_SECRET_ACCESS_KEY", "sandbox"),
        ("AWS_CONFIG_FILE", "/dev/null"),
        ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
    ]
}

pub(crate) fn venv() -> Result<PathBuf> {
    tools::venv_with(FOLDER, REQUIREMENT, BYTES)
}

/// The users of this machine that moto accepts requests from.
#[derive(Clone, Copy)]
pub(crate) enum AllowedUsers {
    /// Every user. Tests hold no secrets, and open too many connections to look up the owner of each.
    Anyone,
    /// Only the user who started it. Only Linux reports a connection's owner, so elsewhere this allows every user
    /// too.
    Owner,
}

/// Starts moto as one of `processes`, and returns its endpoint.
pub(crate) async fn launch(
    processes: &Processes,
    venv: &Path,
    allowed_users: AllowedUsers,
) -> Result<String> {
    let published = processes.dir().join("moto.url");
    files::remove(&published)?;
    let mut moto = tools::python(venv);
    moto.args(["-c", include_str!("serve_moto.py")])
        .arg(&published)
        .arg(match allowed_users {
            AllowedUsers::Anyone => "anyone",
            AllowedUsers::Owner => "owner",
        })
        .current_dir(processes.dir())
        .env_clear()
        // Without it, moto finds the user's ~/.aws.
        .env("HOME", processes.dir())
        .env("TMPDIR", processes.dir())
        .env("AWS_EC2_METADATA_DISABLED", "true")
        // Otherwise any page in the user's browser could read from it.
        .env("MOTO_DISABLE_GLOBAL_CORS", "true")
        // Otherwise a Lambda function in a template would pull an image and run it.
        .env("DOCKER_HOST", "unix:///dev/null");
    processes.spawn(NAME, moto)?;
    let listening = async {
        loop {
            if let Ok(endpoint) = fs::read_to_string(&published) {
                return Ok(endpoint);
            }
            processes.check()?;
            sleep(files::POLL).await;
        }
    };
    let late = |_| {
        Err(Error::Timeout {
            what: NAME,
            log: files::log_tail(&processes.log(NAME)),
        })
    };
    let started = timeout(STEP_DEADLINE, listening).await.unwrap_or_else(late);
    started.inspect_err(|_| processes.kill(NAME))
}

#[cfg(test)]
mod tests {
    use std::{
        io::{Read, Write},
        net::TcpStream,
    };

    use super::*;

    #[tokio::test]
    async fn moto_answers_on_loopback_until_it_is_dropped() {
        let moto = Moto::start().await.unwrap();
        let endpoint = moto.endpoint();
        let address = endpoint.strip_prefix("http://").unwrap();
        assert!(address.starts_with("127.0.0.1:"), "{address}");

        let mut stream = TcpStream::connect(address).unwrap();
        let request = format!(
            "GET /?Action=ListStacks HTTP/1.0\r\nHost: {address}\r\n\
             Authorization: AWS4-HMAC-SHA256 Credential=a/20250101/{REGION}/cloudformation/aws4_request\r\n\r\n"
        );
        stream.write_all(request.as_bytes()).unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        assert!(reply.contains("<ListStacksResponse"), "{reply}");

        let dir = moto._processes.dir().to_owned();
        drop(moto);
        // The folder is removed only after the last process that holds its liveness descriptor has ended.
        assert!(!dir.exists());
    }
}
