//! Runs a program to its end, which a stop hastens but never forces.

use std::{
    io,
    process::{ExitStatus, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWriteExt, BufReader},
    process::{Child, Command},
};

use crate::event::Stop;

pub struct Exit {
    pub status: ExitStatus,
    pub stderr: String,
    pub was_interrupted: bool,
}

/// Feeds it `input`, and hands each line of its output, with the line's end, to `on_line`.
pub async fn run(
    mut command: Command,
    input: &[u8],
    stop: Stop,
    on_line: impl FnMut(&[u8]),
) -> io::Result<Exit> {
    let ((out, mut out_relay), (err, mut err_relay)) = (relay()?, relay()?);
    // In our group it would get the terminal's Ctrl-C as well as ours, and a second one makes it
    // quit without saving.
    let mut child = command
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(out)
        .stderr(err)
        .spawn()?;
    // It holds the relays' input open.
    drop(command);
    let (stdin, stdout, stderr) = (
        child.stdin.take(),
        out_relay.stdout.take(),
        err_relay.stdout.take(),
    );
    let feed = async move {
        if let Some(mut stdin) = stdin {
            // If it stops reading, its exit status says why.
            stdin.write_all(input).await.ok();
        }
    };
    let mut errors = Vec::new();
    let (ended, (), read_out, read_errors) = tokio::join!(
        wait(&mut child, stop),
        feed,
        lines(stdout, on_line),
        lines(stderr, |line| errors.extend_from_slice(line)),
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

/// Passes output on, and swallows it once this process is dead. A broken pipe would kill the
/// program before it has saved its state.
fn relay() -> io::Result<(Stdio, Child)> {
    let mut relay = Command::new("/bin/sh")
        .args(["-c", "command -p cat; command -p cat >/dev/null"])
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let input = relay.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
    Ok((input.try_into()?, relay))
}

async fn wait(child: &mut Child, stop: Stop) -> io::Result<(ExitStatus, bool)> {
    tokio::select! {
        biased;
        status = child.wait() => return Ok((status?, false)),
        () = stop => {}
    }
    // The child is not reaped yet, so the id is still its own. It stops its providers itself.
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
        let stopped = stopped.map(drop).boxed().shared();
        let exit = run(command, b"", stopped, on_line).await.unwrap();
        assert_eq!((exit.status.code(), exit.was_interrupted), (Some(41), true));
    }
}
