//! `windlass status`.

use clap::Args;
use serde_json::json;
use windlass_autopilot::progress::Report;
use windlass_component::run::{self, LiveStatus};
use windlass_deploy::Failure;
use windlass_engine::object::text;
use windlass_explain::status::{self, ReleaseSummary};

use super::syncs;
use crate::{
    args::FileFlags,
    output::{Message, Output, Printable, columns, state_name},
    session::Session,
};

#[derive(Args)]
pub struct StatusArgs {
    #[command(flatten)]
    files: FileFlags,

    /// Go on, and print each row again when it changes
    #[arg(short, long)]
    watch: bool,
}

impl StatusArgs {
    pub async fn run(self, session: &Session) -> Result<(), Failure> {
        let (cluster, name) = session.workflow.locate(&self.files.into()).await?;
        if self.watch {
            let watch = status::watch(&cluster, name.as_deref(), print_changes(&session.output));
            let watch = async {
                tokio::select! {
                    ended = watch => ended,
                    never = syncs::watch(&cluster, name.as_deref(), &session.output) => match never {},
                }
            };
            return session.stopper.guard("watching", watch).await.map(drop);
        }
        let stopper = &session.stopper;
        let statuses = stopper.guard(
            "reading the objects",
            run::status(&cluster, name.as_deref()),
        );
        let synced = windlass_sync::client::list(&cluster, name.as_deref());
        let (statuses, synced) = tokio::join!(statuses, stopper.guard("reading the Syncs", synced));
        let statuses = statuses?;
        let releases = async {
            if statuses.is_empty() {
                return Ok(Vec::new());
            }
            let read = status::releases(&cluster, name.as_deref());
            stopper.guard("reading the records", read).await
        };
        let upgrade = status::upgrade(&cluster, &statuses, name.is_some());
        let (releases, upgrade) =
            tokio::join!(releases, stopper.guard("reading the Plan", upgrade));
        let (releases, upgrade, synced) = (releases?, upgrade?, synced?);
        let lines = match (statuses.as_slice(), name) {
            ([], Some(name)) => vec![format!("{name} is not up: it has no components here")],
            ([], None) => vec![match cluster.confinement() {
                Some(namespace) => format!("The namespace {namespace} has no components"),
                None => "The cluster has no components".to_owned(),
            }],
            (statuses, _) => component_table(statuses),
        };
        session.output.result(lines, "status", &statuses);
        (session.output).result(release_table(&releases), "release", &releases);
        let results = upgrade.iter().flat_map(upgrade_results);
        for result in synced.iter().map(syncs::result).chain(results) {
            session.output.send(Message::Result(result));
        }
        Ok(())
    }
}

/// Prints the whole table once, and then each row that has changed.
fn print_changes(output: &Output) -> impl FnMut(Vec<LiveStatus>, Option<Report>) {
    let (mut shown, mut plan): (Option<Vec<LiveStatus>>, _) = (None, Vec::new());
    move |statuses, upgrade| {
        let news = status::news(shown.as_deref(), &statuses);
        let rows = component_table(&[&statuses[..], &news].concat());
        let header = rows.first().filter(|_| shown.is_none());
        let lines = header.into_iter().chain(&rows[1 + statuses.len()..]);
        output.result(lines.cloned().collect(), "status", &news);
        let results = Vec::from_iter(upgrade.iter().flat_map(upgrade_results));
        let lines = Vec::from_iter(results.iter().flat_map(|it| it.lines.clone()));
        if std::mem::replace(&mut plan, lines) != plan {
            results
                .into_iter()
                .for_each(|it| output.send(Message::Result(it)));
        }
        shown = Some(statuses);
    }
}

fn component_table(statuses: &[LiveStatus]) -> Vec<String> {
    let rows = statuses.iter().map(|one| {
        let state = format!("{:7}", state_name(one.state));
        let ready = format!("{}/{}", one.ready, one.objects);
        let ready = format!("{ready:7}");
        [one.component.clone(), state, ready, one.message.clone()]
    });
    columns::align(["COMPONENT", "STATE", "READY", "MESSAGE"], rows)
}

/// It follows the table of the components, after an empty line.
fn release_table(releases: &[ReleaseSummary]) -> Vec<String> {
    if releases.is_empty() {
        return Vec::new();
    }
    let rows = releases.iter().map(|it| {
        let revision = match (it.revision, it.failed) {
            (None, _) => "not rendered".to_owned(),
            (Some(number), _) if it.deployed != it.revision => format!("{number} (not deployed)"),
            (Some(number), Some(failed)) => format!("{number} ({failed} was rolled back)"),
            (Some(number), None) => number.to_string(),
        };
        let (name, namespace) = (it.name.clone(), it.namespace.clone());
        let chart = it.chart.clone().unwrap_or_default();
        [name, namespace, revision, chart, it.component.clone()]
    });
    let header = ["RELEASE", "NAMESPACE", "REVISION", "CHART", "COMPONENT"];
    [vec![String::new()], columns::align(header, rows)].concat()
}

fn upgrade_results(report: &Report) -> [Printable; 2] {
    let id = report.plan.text("/spec/id");
    let state = report.plan.text("/status/state");
    let leader = report.leader.as_ref().map(|it| &it.identity);
    let led = match &report.leader {
        Some(it) if it.is_windlass() => format!("Windlass leads, as {}", it.identity),
        Some(it) => format!("k0s leads, as {}", it.identity),
        None => "no controller leads".to_owned(),
    };
    let shown = match state {
        "" => "not started",
        state => state,
    };
    let mut lines = vec![String::new(), format!("Plan {id} is {shown}; {led}")];
    lines.extend((!report.message.is_empty()).then(|| format!("  {}", report.message)));
    let plan = json!({"id": id, "state": state, "message": report.message, "leader": leader});
    let rows = report.targets.iter().map(|it| {
        let [role, state, step] =
            [json!(it.role), json!(it.state), json!(it.step)].map(|it| text(&it).to_owned());
        let update = format!("{} {}", it.command, it.update);
        let (version, message) = (it.version.clone(), it.message.clone());
        [it.node.clone(), role, update, state, step, version, message]
    });
    let header = [
        "NODE", "ROLE", "COMMAND", "STATE", "STEP", "VERSION", "MESSAGE",
    ];
    let nodes = if report.targets.is_empty() {
        Vec::new()
    } else {
        columns::align(header, rows)
    };
    [
        Printable::new(lines, "upgradePlan", &[plan]),
        Printable::new(nodes, "upgrade", &report.targets),
    ]
}
