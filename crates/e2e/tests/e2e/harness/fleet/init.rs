//! The two ways in which an agent has a machine restarted: by a command, and as k0s is.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Write},
    os::unix::{
        net::{UnixListener, UnixStream},
        process::ExitStatusExt,
    },
    process::{ChildStdin, Command, Stdio},
    sync::Arc,
    thread,
};

use parking_lot::Mutex;
use rustix::process::Signal;
use serde_json::json;

use super::{Reply, host::Host, web::Visit};

/// Leaves its arguments in a file, asks init through one pipe, and hears the result on another.
const RESTART: &str = r#"cd "${0%/*}" || exit
printf '%s\n' "$@" >arguments
exec 3<results
echo restart >orders
read -r code <&3
exit "${code:-1}"
"#;

/// Answers the script `restart` in the machine's folder.
pub struct Init {
    orders: File,
}

impl Init {
    pub fn start(host: &Arc<Host>) -> Self {
        fs::write(host.path("restart"), RESTART).unwrap();
        let pipes = ["orders", "results"].map(|name| host.path(name));
        let made = Command::new("mkfifo").args(&pipes).status();
        assert!(made.unwrap().success());
        // Open at both ends, a pipe neither blocks the opening nor ends with a script.
        let open = |pipe| File::options().read(true).write(true).open(pipe).unwrap();
        let [orders, mut results] = pipes.map(open);
        let (host, heard) = (host.clone(), BufReader::new(orders.try_clone().unwrap()));
        thread::spawn(move || {
            let orders = heard.lines().map_while(Result::ok);
            for _ in orders.take_while(|order| order == "restart") {
                let result = format!("{}\n", host.restart());
                results.write_all(result.as_bytes()).unwrap();
            }
        });
        Self { orders }
    }
}

impl Drop for Init {
    fn drop(&mut self) {
        let _ = self.orders.write_all(b"halt\n");
    }
}

/// A process that is started again after SIGTERM, and the socket `status.sock` that names it.
pub struct Supervisor {
    host: Arc<Host>,
    /// Its id, and the pipe that keeps it alive.
    service: Arc<Mutex<Option<(u32, ChildStdin)>>>,
}

impl Supervisor {
    pub fn start(host: &Arc<Host>) -> Self {
        let socket = UnixListener::bind(host.path("status.sock")).unwrap();
        let service = Arc::<Mutex<Option<(u32, ChildStdin)>>>::default();
        let (supervised, current) = (host.clone(), service.clone());
        let spawn = move || {
            let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
            *current.lock() = Some((child.id(), child.stdin.take().unwrap()));
            child
        };
        let (mut child, current) = (spawn(), service.clone());
        thread::spawn(move || {
            while child.wait().unwrap().signal() == Some(Signal::TERM.as_raw()) {
                current.lock().take();
                supervised.restart();
                child = spawn();
            }
        });
        let (asked, current) = (host.clone(), service.clone());
        thread::spawn(move || {
            let is_on = |_: &UnixStream| !asked.state.read(|state| state.switched_off);
            for stream in socket.incoming().map_while(Result::ok).take_while(is_on) {
                let is_status = Visit::read(&stream).is_some_and(|visit| visit.path == "/status");
                let pid = current.lock().as_ref().map(|(pid, _)| *pid);
                let version = asked.state.read(|state| state.running.clone());
                if let (true, Some(pid), Some(version)) = (is_status, pid, version) {
                    let status = json!({"Version": version, "Pid": pid, "Role": "worker"});
                    let _ = Reply::ok(&status.to_string()).send(&stream);
                }
            }
        });
        Self {
            host: host.clone(),
            service,
        }
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.host.state.change(|state| state.switched_off = true);
        self.service.lock().take();
        // Wakes the thread that listens.
        let _ = UnixStream::connect(self.host.path("status.sock"));
    }
}
