//! One process of the program: what it prints, what it asks of the cluster, and how it ends.

use std::{
    io::{BufRead, BufReader, Read},
    path::Path,
    process::{Child, Command, Stdio},
    sync::Arc,
    thread,
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::{
    Object,
    observed::Observed,
    request::{Matcher, Request},
};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_windlass-e2e");

/// A command that sees nothing of the user's: no kubeconfig, no sandbox and no proxy settings.
pub fn command(program: &str, home: &Path, kube_bin: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().current_dir(home).env("HOME", home);
    command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.env("WINDLASS_KUBE_BIN", kube_bin);
    command.env("AWS_EC2_METADATA_DISABLED", "true");
    command
}

/// When dropped it is killed, and prints its output and its writes for the report of a failure.
#[must_use]
pub struct Run {
    child: Child,
    description: String,
    output: Arc<Observed<Output>>,
    log: Arc<Observed<Vec<Request>>>,
    first_request: usize,
    is_hushed: bool,
}

#[derive(Default)]
struct Output {
    stdout: Vec<String>,
    stderr: Vec<String>,
    closed_streams: u8,
}

impl Output {
    fn has_ended(&self) -> bool {
        self.closed_streams == 2
    }

    fn events(&self) -> impl Iterator<Item = Object> {
        let lines = self.stdout.iter();
        lines.filter_map(|line| serde_json::from_str(line).ok())
    }
}

impl Run {
    /// A run whose requests pass no proxy.
    pub fn start(command: &mut Command) -> Self {
        Self::logged(command, Arc::default())
    }

    pub(super) fn logged(command: &mut Command, log: Arc<Observed<Vec<Request>>>) -> Self {
        let first_request = log.read(Vec::len);
        command.stdin(Stdio::null());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut child, output) = (command.spawn().unwrap(), Arc::default());
        collect(child.stdout.take().unwrap(), &output, |all| &mut all.stdout);
        collect(child.stderr.take().unwrap(), &output, |all| &mut all.stderr);
        Self {
            child,
            description: format!("{:?}", Vec::from_iter(command.get_args())),
            output,
            log,
            first_request,
            is_hushed: false,
        }
    }

    /// It will print nothing when it is dropped.
    pub fn hush(&mut self) {
        self.is_hushed = true;
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// Waits for the end. `None` stands for death by a signal.
    #[track_caller]
    pub fn exit_code(&mut self) -> Option<i32> {
        let ended = |output: &Output| output.has_ended().then_some(());
        self.output.until("the program to end", ended);
        self.child.wait().unwrap().code()
    }

    #[track_caller]
    pub fn ended(&mut self) -> &mut Self {
        self.exit_code();
        self
    }

    #[track_caller]
    pub fn exits(&mut self, code: i32) -> &mut Self {
        assert_eq!(self.exit_code(), Some(code), "wrong exit status");
        self
    }

    #[track_caller]
    pub fn succeeds(&mut self) -> &mut Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn fails(&mut self) -> &mut Self {
        self.exits(1)
    }

    /// Ends it as a power cut would.
    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.ended();
    }

    /// Presses Ctrl-C.
    #[track_caller]
    pub fn interrupt(&mut self) -> &mut Self {
        kill_process(self.pid(), Signal::INT).unwrap();
        self.exits(130)
    }

    /// Ends it as a kubelet would.
    #[track_caller]
    pub fn terminate(&mut self) -> &mut Self {
        kill_process(self.pid(), Signal::TERM).unwrap();
        self.succeeds()
    }

    /// Waits until the JSON log on stderr has `count` lines that are as `wanted`, and gives the last.
    #[track_caller]
    pub fn until_logged(&self, count: usize, wanted: impl Fn(&Object) -> bool) -> Object {
        let found = self.output.until("a line in the log", |output| {
            let lines = output.stderr.iter();
            let lines = lines.filter_map(|line| serde_json::from_str(line).ok());
            let found = lines.filter(&wanted).nth(count - 1);
            (found.is_some() || output.has_ended()).then_some(found)
        });
        let Some(found) = found else {
            panic!("the program ended with {}", self.stderr())
        };
        found
    }

    pub fn times_logged(&self, message: &str) -> usize {
        let log = self.stderr();
        let lines = log.lines().map(serde_json::from_str::<Object>);
        let lines = lines.map(|line| line.unwrap());
        lines.filter(|line| line["message"] == message).count()
    }

    pub fn stdout(&self) -> String {
        self.output.read(|output| output.stdout.join("\n"))
    }

    pub fn stderr(&self) -> String {
        self.output.read(|output| output.stderr.join("\n"))
    }

    pub fn all_output(&self) -> String {
        format!("{}\n{}", self.stdout(), self.stderr())
    }

    /// The events of one type that `-o json` has printed so far.
    pub fn events(&self, event: &str) -> Vec<Object> {
        let is_wanted = |found: &Object| found["event"] == event;
        let output = &self.output;
        output.read(|output| output.events().filter(is_wanted).collect())
    }

    #[track_caller]
    pub fn until_event(&self, what: &str, wanted: impl Fn(&Object) -> bool) -> Object {
        let found = self.output.until(what, |output| {
            let found = output.events().find(&wanted);
            (found.is_some() || output.has_ended()).then_some(found)
        });
        let Some(found) = found else {
            panic!("the program ended without {what}")
        };
        found
    }

    /// Waits until a component that has not given up says all of `words`.
    #[track_caller]
    pub fn until_waiting_for(&self, words: &[&str]) {
        self.until_event(&format!("a wait for {words:?}"), |event| {
            matches!(event.text("/state"), "waiting" | "working") && says(event, words)
        });
    }

    #[track_caller]
    pub fn until_state(&self, record: &Object, state: &str) {
        self.until_event(&format!("{record} being {state}"), |event| {
            event["component"] == record.name() && event["state"] == state
        });
    }

    /// An error, or the failure of a component, has all of `words`.
    #[track_caller]
    pub fn blames(&mut self, words: &[&str]) -> &mut Self {
        self.until_event(&format!("a failure that names {words:?}"), |event| {
            (event["event"] == "error" || event["state"] == "failed") && says(event, words)
        });
        self
    }

    /// An event of this type has all of `words`.
    #[track_caller]
    pub fn reports(&mut self, event: &str, words: &[&str]) -> &mut Self {
        self.until_event(&format!("a {event} event with {words:?}"), |found| {
            found["event"] == event && says(found, words)
        });
        self
    }

    /// The object is in the closing list of what was kept.
    #[track_caller]
    pub fn keeps(&mut self, object: &Object) -> &mut Self {
        self.until_event(&format!("keeping {object}"), |event| {
            let kept = &event["object"];
            event["event"] == "kept"
                && (&kept["kind"], &kept["name"]) == (&object["kind"], &object["metadata"]["name"])
        });
        self
    }

    /// What has passed the proxy since this run began, in order.
    pub fn requests(&self) -> Vec<Request> {
        self.log.read(|log| log[self.first_request..].to_vec())
    }

    /// The matching requests, each as `METHOD PATH`.
    pub fn sent(&self, matches: impl Fn(&Request) -> bool) -> Vec<String> {
        let requests = self.requests().into_iter().filter(matches);
        requests.map(|request| request.to_string()).collect()
    }

    #[track_caller]
    pub fn sent_no(&mut self, matches: impl Fn(&Request) -> bool) -> &mut Self {
        let sent = self.sent(matches);
        assert!(sent.is_empty(), "should not have sent {sent:?}");
        self
    }

    /// Waits for a matching request from now on, and gives its place in [`Self::requests`].
    #[track_caller]
    pub fn until_next(&self, matches: impl Matcher) -> usize {
        let now = self.log.read(Vec::len);
        let find = |log: &Vec<Request>| log[now..].iter().position(&matches);
        now + self.log.until("a request", find) - self.first_request
    }
}

/// The event's own `component` is left out: its name would pass for a mention of anything alike.
fn says(event: &Object, words: &[&str]) -> bool {
    let text = event.with(serde_json::json!({"component": Value::Null})).0;
    words.iter().all(|word| text.to_string().contains(word))
}

fn collect(
    stream: impl Read + Send + 'static,
    output: &Arc<Observed<Output>>,
    lines: fn(&mut Output) -> &mut Vec<String>,
) {
    let output = output.clone();
    thread::spawn(move || {
        for line in BufReader::new(stream).lines().map_while(Result::ok) {
            output.change(|output| lines(output).push(line));
        }
        output.change(|output| output.closed_streams += 1);
    });
}

impl Drop for Run {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if self.is_hushed {
            return;
        }
        let writes = self.sent(Request::is_write).join("\n");
        let (arguments, output) = (&self.description, self.all_output());
        eprintln!("--- windlass {arguments}\n{output}\n--- its writes\n{writes}");
    }
}
