//! The growth of `up` and `down`.

use std::slice;

use anyhow::Result;

use super::{Usage, linear, peaks};
use crate::bench::{
    arena::{Arena, Entrant},
    blueprint::{Blueprint, chain, config_map_chain},
    row::Row,
    warm_up,
    workload::Level,
};

pub async fn renames(arena: &Arena, windlass: &Entrant, rounds: usize) -> Result<Vec<Row>> {
    warm_up(arena, slice::from_ref(windlass)).await?;
    let (mut small, mut large) = (Vec::new(), Vec::new());
    for (length, usages) in [(30, &mut small), (300, &mut large)] {
        let blueprint = Blueprint::create(arena, windlass, &format!("renames-{length}")).await?;
        blueprint.bring_up(&config_map_chain(length, 1, 0)).await?;
        for round in 1..=rounds {
            blueprint.write(&config_map_chain(length, 1, round))?;
            let usage = Usage::of_run(blueprint.up()).await?;
            blueprint.verify_config_maps(length).await?;
            eprintln!("Round {round}, {length} renames: {usage}");
            usages.push(usage);
        }
        blueprint.take_down().await?;
    }
    Ok(vec![
        linear("CPU: a chain of 30, then 300, renames", &small, &large),
        Row::at_most("Peak: a chain of 300 renames", &peaks(&large), 80.0, "MiB"),
    ])
}

pub async fn apps(arena: &Arena, windlass: &Entrant, rounds: usize) -> Result<Vec<Row>> {
    warm_up(arena, slice::from_ref(windlass)).await?;
    let (few_up, few_down) = up_and_down(arena, windlass, rounds, 30).await?;
    let (many_up, many_down) = up_and_down(arena, windlass, rounds, 300).await?;
    Ok(vec![
        linear(
            "CPU: `up` of one component of 30, then 300, apps",
            &few_up,
            &many_up,
        ),
        linear("CPU: `down` of the same", &few_down, &many_down),
    ])
}

async fn up_and_down(
    arena: &Arena,
    windlass: &Entrant,
    rounds: usize,
    apps: usize,
) -> Result<(Vec<Usage>, Vec<Usage>)> {
    let level = Level {
        name: "level-0".into(),
        apps: (0..apps).map(|app| format!("app-{app}")).collect(),
        pods_per_app: 1,
    };
    let blueprint = Blueprint::create(arena, windlass, &format!("apps-{apps}")).await?;
    let objects = Vec::from_iter(level.objects().into_iter().map(|it| it.manifest));
    blueprint.write(&chain([objects]))?;
    let run = async |command, wanted: &[Level]| {
        let usage = Usage::of_run(command).await?;
        blueprint.namespace.verify(wanted).await?;
        blueprint.namespace.settle(wanted).await?;
        anyhow::Ok(usage)
    };
    let (mut ups, mut downs) = (Vec::new(), Vec::new());
    for round in 1..=rounds {
        let up = run(blueprint.up(), slice::from_ref(&level)).await?;
        let down = run(blueprint.down(), &[]).await?;
        eprintln!("Round {round}, {apps} apps:  `up` {up}  `down` {down}");
        ups.push(up);
        downs.push(down);
    }
    Ok((ups, downs))
}
