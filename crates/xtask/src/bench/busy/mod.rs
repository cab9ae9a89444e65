//! The requests and bytes of `up` and `down` in a cluster that is full of others' kinds and objects.

mod foreign;

use std::slice;

use anyhow::{Result, ensure};
use serde_json::json;
use tokio::process::Command;

use super::{
    account::Account,
    arena::{Arena, Entrant},
    blueprint::{Blueprint, chain, config_map_chain, manifest},
    case::Case,
    crd,
    relay::Relay,
    row::Row,
    warm_up,
};
use crate::process;

const LENGTH: usize = 20;
const SOME_CRDS: usize = 60;
const MANY_CRDS: usize = 150;
const OBJECTS: usize = 5000;

pub async fn measure(
    arena: &Arena,
    windlass: &Entrant,
    cases: &[Case],
    rounds: usize,
) -> Result<Vec<Row>> {
    let client = arena.plane().client()?;
    eprintln!("Making {SOME_CRDS} CRDs");
    tokio::try_join!(
        warm_up(arena, slice::from_ref(windlass)),
        foreign::make_crds(&client, 0..SOME_CRDS),
    )?;
    let account = Account::create(arena.plane(), &arena.folder("account")?).await?;
    let meter = Meter {
        relay: Relay::start(&account.kubeconfig).await?,
        account,
        arena,
        windlass,
        rounds,
    };

    let mut rows = Vec::new();
    if cases.contains(&Case::BusyDown) {
        let costs = meter.teardowns("busy-down").await?;
        let what = "Beside 60 CRDs: `down` of a CRD and a chain of 20 of its resources";
        rows.push(Row::at_most(what, &costs.requests, 500.0, "requests"));
    }
    if cases.contains(&Case::BusyRenames) {
        let costs = meter.renames("busy-renames").await?;
        let what = "Beside 60 CRDs: `up` of a chain of 20 that each rename a ConfigMap";
        rows.push(Row::at_most(what, &costs.requests, 300.0, "requests"));
    }
    if cases.contains(&Case::CrowdedDown) {
        eprintln!("Making more CRDs, and {OBJECTS} objects");
        foreign::make_crds(&client, SOME_CRDS..MANY_CRDS).await?;
        foreign::make_objects(&client, OBJECTS, MANY_CRDS).await?;
        let costs = meter.teardowns("crowded-down").await?;
        let what = "Beside 150 CRDs and 5,000 objects: `down` of a CRD and a chain of 20";
        rows.push(Row::at_most(what, &costs.megabytes, 20.0, "MB"));
    }
    Ok(rows)
}

/// One figure of each sort for each round.
#[derive(Default)]
struct Costs {
    requests: Vec<f64>,
    megabytes: Vec<f64>,
}

/// Runs Windlass as an account whose requests the server counts, through a relay that counts bytes.
struct Meter<'a> {
    arena: &'a Arena,
    windlass: &'a Entrant,
    account: Account,
    relay: Relay,
    rounds: usize,
}

impl Meter<'_> {
    async fn teardowns(&self, name: &str) -> Result<Costs> {
        let blueprint = Blueprint::create(self.arena, self.windlass, name).await?;
        let kind = crd::kind(&format!("{name}.example"), "Widget");
        let widgets = (0..LENGTH).map(|index| {
            let mut widget = manifest(&kind, &format!("widget-{index}"));
            widget["spec"] = json!({"size": index});
            vec![widget]
        });
        let components = chain([vec![crd::small(&kind)]].into_iter().chain(widgets));
        let mut costs = Costs::default();
        for _ in 0..self.rounds {
            blueprint.bring_up(&components).await?;
            (blueprint.namespace.verify_count(kind.clone(), LENGTH)).await?;
            self.count(name, blueprint.down(), &mut costs).await?;
            crd::verify_count(self.arena.plane().client()?, 0).await?;
        }
        Ok(costs)
    }

    async fn renames(&self, name: &str) -> Result<Costs> {
        let blueprint = Blueprint::create(self.arena, self.windlass, name).await?;
        blueprint.bring_up(&config_map_chain(LENGTH, 3, 0)).await?;
        let mut costs = Costs::default();
        for round in 1..=self.rounds {
            blueprint.write(&config_map_chain(LENGTH, 3, round))?;
            self.count(name, blueprint.up(), &mut costs).await?;
            blueprint.verify_config_maps(3 * LENGTH).await?;
        }
        blueprint.take_down().await?;
        Ok(costs)
    }

    async fn count(&self, name: &str, mut command: Command, costs: &mut Costs) -> Result<()> {
        let before = self.account.requests().await?.all;
        process::output(command.env("KUBECONFIG", self.relay.kubeconfig())).await?;
        let requests = self.account.requests().await?.all - before;
        ensure!(requests > 0, "the API server has not counted the requests");
        let traffic = self.relay.take_traffic();
        costs.requests.push(requests as f64);
        costs.megabytes.push(traffic.megabytes());
        let round = costs.requests.len();
        eprintln!("Round {round}, {name}: {requests} requests, {traffic}");
        Ok(())
    }
}
