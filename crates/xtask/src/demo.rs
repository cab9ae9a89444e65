//! Draws the README's picture from what `up`, `plan` and `why` really print.

use std::{fs, path::PathBuf, process::Output};

use anyhow::{Context, Result, ensure};
use clap::Args;
use tokio::process::Command;
use windlass_sandbox::ControlPlane;

use crate::cargo;

const PICTURE: &str = "docs/images/demo.svg";
/// Each command of the session, and how many of its last lines are shown.
const SESSION: [(&str, usize); 6] = [
    ("windlass up examples/shop", 7),
    ("windlass plan examples/shop --set CURRENCY=USD", 20),
    ("kubectl -n shop create quota tight --hard=pods=5", 0),
    ("kubectl -n shop rollout restart deploy/storefront", 0),
    // Not shown: `why` needs the ReplicaSet controller to have met the quota.
    (
        "!kubectl -n shop wait deploy/storefront --for=condition=ReplicaFailure",
        0,
    ),
    ("windlass why deploy/storefront -n shop", 20),
];

#[derive(Args)]
pub struct Options {
    /// The program to run, in place of a fresh build.
    #[arg(long)]
    binary: Option<PathBuf>,
}

pub async fn run(options: Options) -> Result<()> {
    let windlass = (options.binary).map_or_else(|| cargo::build("dev", &[]), Ok)?;
    let plane = ControlPlane::start(Default::default()).await?;
    let mut screen = String::new();
    for (line, shown) in SESSION {
        let mut words = line.trim_start_matches('!').split(' ');
        let program = match words.next() {
            Some("kubectl") => plane.tools().path("kubectl"),
            _ => windlass.canonicalize()?,
        };
        // One pipe for both streams keeps their order.
        let mut command = Command::new("/bin/sh");
        command.args(["-c", r#"exec "$0" "$@" 2>&1"#]).arg(program);
        command.args(words).current_dir(cargo::root());
        command.env("KUBECONFIG", plane.kubeconfig_path());
        command.envs([("CLICOLOR_FORCE", "1"), ("COLUMNS", "100")]);
        let Output { status, stdout, .. } = command.output().await?;
        let printed = String::from_utf8(stdout)?;
        // `plan` and `why` say by their status that they have found something.
        let only_reads = line.starts_with("windlass plan") || line.starts_with("windlass why");
        ensure!(
            status.success() || only_reads,
            "`{line}` failed:\n{printed}"
        );
        if !line.starts_with('!') {
            screen += &format!("\x1b[1m$ {line}\x1b[0m\n{}", tail(&printed, shown));
        }
    }
    let picture = cargo::root().join(PICTURE);
    let svg = anstyle_svg::Term::new().render_svg(screen.trim_end());
    fs::write(&picture, svg).with_context(|| format!("cannot write {PICTURE}"))?;
    println!("{screen}{PICTURE} shows this");
    Ok(())
}

fn tail(printed: &str, count: usize) -> String {
    // The suggestions at the end name the program by its path on this machine.
    let printed = printed.split("\nTry next:").next().unwrap_or_default();
    let lines = Vec::from_iter(printed.lines());
    match lines.len().saturating_sub(count) {
        _ if count == 0 => String::new(),
        0 => format!("{}\n\n", lines.join("\n")),
        cut => format!("…\n{}\n\n", lines[cut..].join("\n")),
    }
}
