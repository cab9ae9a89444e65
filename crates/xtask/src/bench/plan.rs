//! `plan` beside `kubectl diff --server-side`, each on the wide workload as it has applied it itself.

use std::{
    env,
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};

use super::{
    arena::{Arena, Entrant},
    contender::Contender,
    namespace::Namespace,
    results::median,
    row::Row,
    workload::Workload,
};

const ROUNDS: usize = 3;
const TIMES_AS_FAST: f64 = 2.0;

pub async fn measure(arena: &Arena, windlass: &Entrant) -> Result<Vec<Row>> {
    let kubectl = Entrant {
        contender: Contender::Kubectl,
        program: Contender::Kubectl.program()?,
    };
    let (ours, theirs) = (
        bring_up(arena, windlass).await?,
        bring_up(arena, &kubectl).await?,
    );
    let (mut plans, mut diffs) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        plans.push(time(arena, windlass, "plan . --exit-code", &ours).await?);
        diffs.push(
            time(
                arena,
                &kubectl,
                "diff --server-side -f level-0.yaml",
                &theirs,
            )
            .await?,
        );
    }
    let [plan, diff] = [plans, diffs].map(|it| median(&it).unwrap_or_default());
    let ratio = diff.div_duration_f64(plan);
    Ok(vec![Row {
        what: "`plan` of the unchanged wide workload, against `kubectl diff --server-side`",
        measured: format!(
            "{:.3} s against {:.3} s: {ratio:.1} times as fast (medians of {ROUNDS})",
            plan.as_secs_f64(),
            diff.as_secs_f64()
        ),
        target: format!("at least {TIMES_AS_FAST} times"),
        is_met: ratio >= TIMES_AS_FAST,
    }])
}

/// Gives the folder of its files, which is named as its namespace.
async fn bring_up(arena: &Arena, entrant: &Entrant) -> Result<(PathBuf, String)> {
    let name = format!("plan-{}", entrant.contender).to_lowercase();
    let (dir, levels) = (arena.folder(&name)?, Workload::Wide.levels());
    let script = entrant.contender.prepare(Workload::Wide, &name, &dir)?;
    let namespace = Namespace::create(arena.plane().client()?, &name).await?;
    arena
        .execute(entrant, script.up.first().context("it has no step")?, &dir)
        .await?;
    namespace.settle(&levels).await?;
    Ok((dir, name))
}

/// Both exit with 0 only if they find no difference.
async fn time(
    arena: &Arena,
    entrant: &Entrant,
    line: &str,
    (dir, namespace): &(PathBuf, String),
) -> Result<Duration> {
    let mut command = arena.command(entrant, dir);
    // kubectl runs `diff`.
    command
        .args(line.split(' '))
        .args(["-n", namespace])
        .envs(env::var_os("PATH").map(|it| ("PATH", it)));
    let start = Instant::now();
    let output = command.output().await?;
    ensure!(output.status.success(), "`{line}` gave {output:?}");
    Ok(start.elapsed())
}
