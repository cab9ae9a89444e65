//! The sandbox starts, serves and stops without touching the user's kubeconfig.

use std::{
    fs,
    io::{self, ErrorKind, Read, Write},
    net::{TcpListener, TcpStream},
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, Stdio},
};

use tempfile::TempDir;
use windlass_sandbox::{Tools, aws, tools};

use crate::harness::*;

const KUBECONFIG: &str = "apiVersion: v1\nkind: Config\n";

/// A user with a kubeconfig, whose sandbox stops when the test process ends in any way.
pub struct User {
    pub tools: Tools,
    watchdog: Child,
    pub home: TempDir,
}

impl User {
    pub fn new() -> Self {
        let (home, tools) = (TempDir::new().unwrap(), Tools::locate().unwrap());
        fs::create_dir(home.path().join(".kube")).unwrap();
        fs::write(home.path().join(".kube/config"), KUBECONFIG).unwrap();
        let watchdog = command("/bin/sh", home.path(), tools.bin_dir())
            .args(["-c", r#"read -r _; exec "$0" sandbox down"#, PROGRAM])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn();
        Self {
            tools,
            watchdog: watchdog.unwrap(),
            home,
        }
    }

    pub fn command(&self, program: &str) -> Command {
        command(program, self.home.path(), self.tools.bin_dir())
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        Run::start(self.command(PROGRAM).args(arguments))
    }

    /// Runs `sandbox up --aws`, and gives moto's endpoint.
    pub fn start_aws(&self) -> String {
        // The user's home is empty, and so borrows the cache of whoever runs the tests.
        aws::install().unwrap();
        let mut up = self.command(PROGRAM);
        up.env("WINDLASS_CACHE_DIR", tools::cache_dir().unwrap());
        let mut up = Run::start(up.args(["sandbox", "up", "--aws", "-o", "json"]));
        up.succeeds().events("sandbox")[0].text("/aws").to_owned()
    }

    /// What the sandbox's kubectl prints.
    #[track_caller]
    pub fn kubectl(&self, line: &str) -> String {
        let kubeconfig = self.run(&["sandbox", "kubeconfig"]).succeeds().stdout();
        self.kubectl_as(&kubeconfig, line)
    }

    #[track_caller]
    pub fn kubectl_as(&self, kubeconfig: &str, line: &str) -> String {
        let mut kubectl = self.command(self.tools.path("kubectl").to_str().unwrap());
        kubectl.env("KUBECONFIG", kubeconfig).args(line.split(' '));
        Run::start(&mut kubectl).succeeds().stdout()
    }
}

impl Drop for User {
    fn drop(&mut self) {
        let _ = self.watchdog.wait();
    }
}

#[track_caller]
fn assert_closed(connection: &mut TcpStream) {
    connection.set_nonblocking(true).unwrap();
    let open = connection.read(&mut [0]);
    assert!(!open.is_err_and(|error| error.kind() == ErrorKind::WouldBlock));
}

#[test]
fn the_sandbox_starts_on_demand_and_leaves_nothing_behind() {
    let user = User::new();
    let manifest = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n";
    fs::write(user.home.path().join("hello.yaml"), manifest).unwrap();
    user.run(&["sandbox", "kubeconfig"]).fails();

    user.run(&["up", "--sandbox", "hello.yaml"]).succeeds();
    user.run(&["sandbox", "up"]).succeeds();
    let path = user.run(&["sandbox", "kubeconfig"]).succeeds().stdout();
    assert!(
        user.run(&["status", "--kubeconfig", &path])
            .succeeds()
            .stdout()
            .contains("hello")
    );
    let kubeconfig: Object = serde_saphyr::from_str(&fs::read_to_string(&path).unwrap()).unwrap();
    let address = kubeconfig
        .text("/clusters/0/cluster/server")
        .trim_start_matches("https://");
    let mut connection = TcpStream::connect(address).unwrap();

    user.run(&["sandbox", "down"]).succeeds();
    assert_closed(&mut connection);
    assert!(!Path::new(&path).exists());
    let own = user.home.path().join(".kube");
    assert_eq!(fs::read_dir(&own).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(own.join("config")).unwrap(), KUBECONFIG);
}

const QUEUE: &str = r#"
apiVersion: cloudformation.linki.space/v1alpha1
kind: Stack
metadata: {name: queue}
spec:
  template: |
    Resources:
      Queue: {Type: "AWS::SQS::Queue"}
"#;

/// moto's answer to ListStacks.
fn stacks_in(endpoint: &str) -> String {
    let address = endpoint.trim_start_matches("http://");
    let mut stream = TcpStream::connect(address).unwrap();
    let scope = "a/20250101/us-east-1/cloudformation/aws4_request";
    let headers = format!("Host: {address}\r\nAuthorization: AWS4-HMAC-SHA256 Credential={scope}");
    write!(
        stream,
        "GET /?Action=ListStacks HTTP/1.0\r\n{headers}\r\n\r\n"
    )
    .unwrap();
    io::read_to_string(stream).unwrap()
}

/// Only root can act as another user.
#[cfg(target_os = "linux")]
fn assert_no_answer_for_another_user(endpoint: &str) {
    const ASK: &str = r#"exec 3<>"/dev/tcp/127.0.0.1/$0"; printf 'GET /moto-api/data.json HTTP/1.0\r\n\r\n' >&3; head -c 4 <&3"#;
    let answer = |uid| {
        let mut shell = Command::new("/bin/bash");
        shell.args(["-c", ASK, endpoint.rsplit(':').next().unwrap()]);
        shell.current_dir("/").uid(uid).output().unwrap().stdout
    };
    if rustix::process::geteuid().is_root() {
        assert_eq!(answer(0), b"HTTP");
        assert_eq!(answer(65534), b"");
    }
}

#[test]
fn a_stack_asks_for_aws_until_the_running_sandbox_gets_moto() {
    let user = User::new();
    fs::write(user.home.path().join("queue.yaml"), QUEUE).unwrap();
    // An account of the user's, on which nothing may knock.
    let account = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", account.local_addr().unwrap());
    fs::create_dir(user.home.path().join(".aws")).unwrap();
    let profile = format!("[default]\nregion = eu-north-1\nendpoint_url = {url}\n");
    fs::write(user.home.path().join(".aws/config"), profile).unwrap();
    let mut first = user.command(PROGRAM);
    first.env("AWS_ENDPOINT_URL_CLOUDFORMATION", &url);
    first.env("AWS_ENDPOINT_URL_STS", &url);
    first.env("AWS_REGION", "eu-north-1");
    let up = ["up", "--sandbox", "queue.yaml", "-o", "json"];
    let mut first = Run::start(first.args(up));
    first.fails().blames(&["Stack", "sandbox up --aws"]);
    let stack = "stacks.cloudformation.linki.space/queue";
    let get = |path: &str| user.kubectl(&format!("get {stack} -o jsonpath={{{path}}}"));
    assert_eq!(get(".metadata.finalizers"), "");

    let endpoint = user.start_aws();
    assert!(!get(".status").contains("NoAws"));
    assert_eq!(user.start_aws(), endpoint);
    let told = user.run(&["sandbox", "up"]).succeeds().all_output();
    assert!(told.contains(&format!("aws --endpoint-url {endpoint}")));
    user.run(&up).succeeds();
    let id = get(".status.stackID");
    assert!(id.starts_with("arn:aws:cloudformation:us-east-1:"), "{id}");
    assert!(stacks_in(&endpoint).contains(&id));
    #[cfg(target_os = "linux")]
    assert_no_answer_for_another_user(&endpoint);
    let mut moto = TcpStream::connect(endpoint.trim_start_matches("http://")).unwrap();

    user.run(&["sandbox", "down"]).succeeds();
    assert_closed(&mut moto);
    account.set_nonblocking(true).unwrap();
    assert_eq!(account.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

/// The inodes of the sockets that the process of this name holds, among those that run in a folder.
#[cfg(target_os = "linux")]
fn sockets_of(program: &str, folder: &Path) -> Vec<String> {
    let processes = fs::read_dir("/proc").unwrap().flatten().map(|it| it.path());
    let mut processes =
        processes.filter(|it| fs::read_link(it.join("cwd")).is_ok_and(|it| it == folder));
    let is_it =
        |it: &Path| fs::read_to_string(it.join("comm")).is_ok_and(|it| it.trim() == program);
    let files = fs::read_dir(processes.find(|it| is_it(it)).unwrap().join("fd")).unwrap();
    let targets = files.filter_map(|it| fs::read_link(it.ok()?.path()).ok());
    let inode = |it: &str| Some(it.strip_prefix("socket:[")?.strip_suffix(']')?.to_owned());
    targets.filter_map(|it| inode(it.to_str()?)).collect()
}

#[cfg(target_os = "linux")]
#[test]
fn etcd_listens_only_in_the_private_folder_also_in_one_that_an_earlier_sandbox_left() {
    use std::os::unix::fs::PermissionsExt;

    let user = User::new();
    let home = user.home.path().canonicalize().unwrap();
    // Too deep for the path of a socket.
    let state = home.join("deep".repeat(30));
    let folder = state.join("windlass-sandbox/cluster");
    fs::create_dir_all(folder.join("etcd/member")).unwrap();
    for left in ["../turn.lock", "control-plane.lock", "ca.crt", "etcd.log"] {
        fs::write(folder.join(left), "").unwrap();
    }
    let sandbox = |verb| {
        let mut command = user.command(PROGRAM);
        Run::start(
            command
                .env("WINDLASS_SANDBOX_DIR", &state)
                .args(["sandbox", verb]),
        )
    };
    sandbox("up").succeeds();

    let sockets = sockets_of("etcd", &folder);
    let mode = fs::metadata(&folder).unwrap().permissions().mode();
    let table = fs::read_to_string("/proc/net/unix").unwrap();
    sandbox("down").succeeds();
    assert_eq!(mode & 0o777, 0o700);
    let rows = table
        .lines()
        .map(|it| Vec::from_iter(it.split_whitespace()));
    let own = Vec::from_iter(rows.filter(|it| sockets.iter().any(|inode| inode == it[6])));
    assert_eq!(own.len(), sockets.len(), "one is not a Unix socket");
    let names = Vec::from_iter(own.iter().filter_map(|it| it.get(7)));
    assert!(
        !names.is_empty() && names.iter().all(|it| !it.contains(['/', '@'])),
        "{names:?}"
    );
}
