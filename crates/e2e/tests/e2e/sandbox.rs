//! The sandbox starts, serves and stops without touching the user's kubeconfig.

use std::{
    fs,
    io::{ErrorKind, Read},
    net::TcpStream,
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Stdio},
};

use tempfile::TempDir;
use windlass_sandbox::Tools;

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

    pub fn run(&self, arguments: &[&str]) -> Run {
        Run::start(command(PROGRAM, self.home.path(), self.tools.bin_dir()).args(arguments))
    }
}

impl Drop for User {
    fn drop(&mut self) {
        let _ = self.watchdog.wait();
    }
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
    connection.set_nonblocking(true).unwrap();
    let open = connection.read(&mut [0]);
    assert!(!open.is_err_and(|error| error.kind() == ErrorKind::WouldBlock));
    assert!(!Path::new(&path).exists());
    let own = user.home.path().join(".kube");
    assert_eq!(fs::read_dir(&own).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(own.join("config")).unwrap(), KUBECONFIG);
}
