//! Runs a program that must never be killed, such as Terraform, which saves its state when it is interrupted.

use std::{
    io,
    process::{ExitStatus, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, BufReader},
    process::Child,
};

use super::Command;

/// How a run of [`Command::run_interruptible`] ended.
pub struct Exit {
    /// The exit status.
    pub status: ExitStatus,
    /// All that the program wrote to stderr.
    pub stderr: String,
    /// Whether it was sent SIGINT.
    pub was_interrupted: bool,
}

impl Command {
    /// Runs the program to its end, and passes each line of stdout, with its line break, to `on_line`.
    ///
    /// When `stop` resolves, the program gets one SIGINT and is still awaited. No timeout or output limit applies.
    pub async fn run_interruptible(
        mut self,
        stop: impl Future<Output = ()>,
        on_line: impl FnMut(&[u8]),
    ) -> io::Result<Exit> {
        let ((out, mut out_relay), (err, mut err_relay)) = (relay()?, relay()?);
        // In our group it would get the terminal's Ctrl-C as well as ours, and a second one makes
        // Terraform quit without saving.
        let mut child = self.detach().redirect(out, err).spawn()?;
        // The command holds the relays' input open.
        drop(self);
        let mut errors = Vec::new();
        let (ended, read_out, read_errors) = tokio::join!(
            wait(&mut child.process, stop),
            lines(out_relay.stdout.take(), on_line),
            lines(err_relay.stdout.take(), |line| errors.extend(line)),
        );
        let (status, was_interrupted) = ended?;
        read_out.and(read_errors)?;
        out_relay.wait().await.and(err_relay.wait().await)?;
        Ok(Exit {
            status,
            stderr: String::from_utf8_lossy(&errors).into_owned(),
            was_interrupted,
        })
    }
}

/// Starts a process that passes output on to us, and discards it once we are dead. A broken pipe
/// would kill the program before it has saved its state.
fn relay() -> io::Result<(Stdio, Child)> {
    let mut relay = Command::new("/bin/sh")
        .args(["-c", "command -p cat; command -p cat >/dev/null"])
        .detach()
        .redirect(Stdio::piped(), Stdio::null())
        .inner
        .stdin(Stdio::piped())
        .spawn()?;
    let input = relay.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
    Ok((input.try_into()?, relay))
}

async fn wait(child: &mut Child, stop: impl Future<Output = ()>) -> io::Result<(ExitStatus, bool)> {
    tokio::select! {
        biased;
        status = child.wait() => return Ok((status?, false)),
        () = stop => {}
    }
    // The child is not reaped yet, so the id is still its own. It stops its own children.
    if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
        kill_process(pid, Signal::INT).ok();
    }
    Ok((child.wait().await?, true))
}

async fn lines(
    pipe: Option<impl AsyncRead + Unpin>,
    mut on_line: impl FnMut(&[u8]),
) -> io::Result<()> {
    let Some(pipe) = pipe else { return Ok(()) };
    let (mut pipe, mut line) = (BufReader::new(pipe), Vec::new());
    while pipe.read_until(b'\n', &mut line).await? > 0 {
        on_line(&line);
        line.clear();
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use tokio::signal::unix::{SignalKind, signal};

    use super::*;

    #[tokio::test]
    async fn a_stop_is_one_signal_to_a_process_in_its_own_group() {
        // A background job starts with the signal ignored, and a shell cannot trap it then.
        let _caught = signal(SignalKind::interrupt()).unwrap();
        let script = "trap 'n=$((n+1))' INT; n=0; echo $$
            while [ $n = 0 ]; do sleep 0.02; done; sleep 0.2; exit $((40+n))";
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        let (stop, stopped) = futures::channel::oneshot::channel();
        let mut stop = Some(stop);
        let on_line = |line: &[u8]| {
            let pid = Pid::from_raw(str::from_utf8(line).unwrap().trim().parse().unwrap());
            assert_eq!(rustix::process::getpgid(pid).ok(), pid);
            stop.take().unwrap().send(()).unwrap();
        };
        let running = command.run_interruptible(stopped.map(drop), on_line);
        let exit = running.await.unwrap();
        assert_eq!((exit.status.code(), exit.was_interrupted), (Some(41), true));
    }
}
