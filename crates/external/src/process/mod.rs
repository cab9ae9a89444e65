//! Runs other programs.
//!
//! | To | Call |
//! |---|---|
//! | Collect what a program prints | [`Command::output`] or [`Command::output_blocking`] |
//! | Read its output as it comes | [`Command::spawn`] |
//! | Run one that must save its state when it is stopped | [`Command::run_interruptible`] |

mod child;
mod interruptible;

use std::{
    ffi::OsStr,
    io,
    path::Path,
    process::{Output, Stdio},
    time::Duration,
};

pub use self::{
    child::{Child, Event},
    interruptible::Exit,
};

/// A program to run, with its arguments, environment and limits.
///
/// By default the program gets no input, its output is captured, and it is killed when the future
/// or the [`Child`] that runs it is dropped. It stays in our process group, so that it can prompt
/// on the terminal and gets the terminal's Ctrl-C.
pub struct Command {
    inner: tokio::process::Command,
    input: Option<Vec<u8>>,
    timeout: Option<Duration>,
    output_limit: u64,
}

impl Command {
    /// A command for `program`, which is a path or a name on `PATH`.
    #[expect(clippy::disallowed_methods, reason = "this is the process runner")]
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let mut inner = tokio::process::Command::new(program);
        inner
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        Self {
            inner,
            input: None,
            timeout: None,
            output_limit: u64::MAX,
        }
    }

    /// The program's name or path.
    pub fn program(&self) -> &OsStr {
        self.inner.as_std().get_program()
    }

    /// Adds an argument. Every user of the machine can read it, so pass a secret with [`Self::env`] or [`Self::input`].
    pub fn arg(&mut self, argument: impl AsRef<OsStr>) -> &mut Self {
        self.args([argument])
    }

    /// Adds several arguments.
    pub fn args(&mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> &mut Self {
        self.inner.args(arguments);
        self
    }

    /// Sets an environment variable.
    pub fn env(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> &mut Self {
        self.envs([(name, value)])
    }

    /// Sets several environment variables.
    pub fn envs(
        &mut self,
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> &mut Self {
        self.inner.envs(variables);
        self
    }

    /// Removes a variable that the program would inherit.
    pub fn env_remove(&mut self, name: impl AsRef<OsStr>) -> &mut Self {
        self.inner.env_remove(name);
        self
    }

    /// Removes all the variables that the program would inherit.
    pub fn env_clear(&mut self) -> &mut Self {
        self.inner.env_clear();
        self
    }

    /// Sets the working directory.
    pub fn current_dir(&mut self, dir: impl AsRef<Path>) -> &mut Self {
        self.inner.current_dir(dir);
        self
    }

    /// Writes `bytes` to the program's stdin, and then closes it.
    pub fn input(&mut self, bytes: impl Into<Vec<u8>>) -> &mut Self {
        self.inner.stdin(Stdio::piped());
        self.input = Some(bytes.into());
        self
    }

    /// Sends stdout and stderr to these places.
    pub fn redirect(&mut self, stdout: Stdio, stderr: Stdio) -> &mut Self {
        self.inner.stdout(stdout).stderr(stderr);
        self
    }

    /// Gives the program our stderr for its messages, and with `reads_answers` our stdin too.
    pub fn let_prompt(&mut self, reads_answers: bool) -> &mut Self {
        self.inner.stderr(Stdio::inherit());
        if reads_answers {
            self.inner.stdin(Stdio::inherit());
        }
        self
    }

    /// Makes [`Self::output`] give up after `limit`, with [`io::ErrorKind::TimedOut`].
    pub fn timeout(&mut self, limit: Duration) -> &mut Self {
        self.timeout = Some(limit);
        self
    }

    /// Reads only the first `bytes` of stdout and of stderr. It is no error if there are more.
    pub fn truncate_output(&mut self, bytes: u64) -> &mut Self {
        self.output_limit = bytes;
        self
    }

    /// Lets the program outlive us. It gets a process group of its own, and a drop does not kill it.
    pub fn detach(&mut self) -> &mut Self {
        self.inner.process_group(0).kill_on_drop(false);
        self
    }

    /// Starts the program. Call it in async code, or inside [`block_on`](crate::block_on).
    pub fn spawn(&mut self) -> io::Result<Child> {
        let process = self.inner.spawn()?;
        Ok(Child::new(process, self.input.clone(), self.output_limit))
    }

    /// Runs the program until it has exited and its output is closed. The caller checks the exit status.
    pub async fn output(&mut self) -> io::Result<Output> {
        let output = self.spawn()?.output();
        match self.timeout {
            Some(limit) => tokio::time::timeout(limit, output).await?,
            None => output.await,
        }
    }

    /// [`Self::output`] for blocking code.
    pub fn output_blocking(&mut self) -> io::Result<Output> {
        crate::block_on(self.output())?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sh(script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        command
    }

    #[tokio::test]
    async fn blocking_works_inside_a_runtime_and_with_more_input_than_a_pipe_holds() {
        let input = vec![b'x'; 16 << 20];
        let mut command = sh("cat; echo failed >&2; exit 3");
        let output = command.input(input.clone()).output_blocking().unwrap();
        assert!(output.stdout == input);
        assert_eq!(output.stderr, b"failed\n");
        assert_eq!(output.status.code(), Some(3));
    }

    #[test]
    fn endless_output_is_truncated() {
        let output = sh("exec yes").truncate_output(4).output_blocking();
        assert_eq!(output.unwrap().stdout, b"y\ny\n");
    }

    #[tokio::test]
    async fn a_timeout_kills_the_program() {
        let (reader, writer) = io::pipe().unwrap();
        let error = sh("sleep 5; echo survived")
            .redirect(writer.into(), Stdio::null())
            .timeout(Duration::from_millis(50))
            .output()
            .await
            .unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::TimedOut);
        assert_eq!(io::read_to_string(reader).unwrap(), "");
    }
}
