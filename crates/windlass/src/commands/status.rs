//! `windlass status`.

use clap::Args;
use serde_json::json;
use windlass_autopilot::standing::{self, Report};
use windlass_component::{
    names,
    run::{self, Standing},
};
use windlass_engine::{Cluster, Object, object::text};

use crate::{
    connection::Connecting,
    failure::Failure,
    files::{Files, Vaults},
    output::{Answer, Message, state_name},
    project::aim,
    session::Session,
};

#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    files: Files,
}

impl Status {
    pub async fn run(self, session: &Session) -> Result<(), Failure> {
        let is_named = self.files.path.is_some() || self.files.env.is_some();
        let context = is_named
            .then(|| self.files.context())
            .transpose()?
            .flatten();
        let connecting = match &context {
            Some(context) => Connecting::to(aim::at(&session.global, context, false)?),
            None => Connecting::begin(session),
        };
        let given = self.files.name.as_deref().map(names::blueprint);
        let name = match context {
            Some(context) => given.or(Some(context.blueprint())),
            None if is_named => Some(
                self.files
                    .load(session, Vaults::Shut)
                    .await?
                    .name()
                    .to_owned(),
            ),
            None => given,
        };
        let cluster = connecting.finish(session).await?.cluster;
        let judge = async {
            run::status(&cluster, name.as_deref())
                .await
                .map_err(Failure::failed)
        };
        let standings = session.stopper.guard("reading the objects", judge).await?;
        let upgrade = async { Ok(upgrade(&cluster, &standings, name.is_some()).await?) };
        let upgrade = session.stopper.guard("reading the Plan", upgrade).await?;
        let lines = match (standings.as_slice(), name) {
            ([], Some(name)) => vec![format!("{name} is not up: it has no components here")],
            ([], None) => vec!["The cluster has no components".to_owned()],
            (standings, _) => component_table(standings),
        };
        let mut answers = vec![Answer::new(lines, "status", &standings)];
        answers.extend(upgrade.iter().flat_map(upgrade_answers));
        answers
            .into_iter()
            .for_each(|it| session.output.send(Message::Answer(it)));
        Ok(())
    }
}

/// With one blueprint, only a Plan that it declares.
async fn upgrade(
    cluster: &Cluster,
    shown: &[Standing],
    is_named: bool,
) -> windlass_engine::Result<Option<Report>> {
    let is_shown = |plan: &Object| {
        !is_named
            || shown
                .iter()
                .any(|it| plan.label(names::COMPONENT_LABEL) == Some(&it.component))
    };
    match standing::report(cluster).await {
        // One who may see the components need not be allowed to see the nodes.
        Err(error) if error.is_forbidden() => Ok(None),
        report => Ok(report?.filter(|it| is_shown(&it.plan))),
    }
}

fn component_table(standings: &[Standing]) -> Vec<String> {
    let rows = standings.iter().map(|one| {
        let (state, ready) = (
            state_name(one.state),
            format!("{}/{}", one.ready, one.objects),
        );
        [
            one.component.clone(),
            format!("{state:7}"),
            format!("{ready:7}"),
            one.message.clone(),
        ]
    });
    table(["COMPONENT", "STATE", "READY", "MESSAGE"], rows)
}

fn upgrade_answers(report: &Report) -> [Answer; 2] {
    let (id, state) = (
        report.plan.text("/spec/id"),
        report.plan.text("/status/state"),
    );
    let leader = report.leader.as_ref().map(|it| &it.identity);
    let led = match &report.leader {
        Some(it) if it.is_windlass() => format!("Windlass leads, as {}", it.identity),
        Some(it) => format!("k0s leads, as {}", it.identity),
        None => "no controller leads".to_owned(),
    };
    let shown = if state.is_empty() {
        "not started"
    } else {
        state
    };
    let mut lines = vec![String::new(), format!("Plan {id} is {shown}; {led}")];
    lines.extend((!report.message.is_empty()).then(|| format!("  {}", report.message)));
    let plan = json!({"id": id, "state": state, "message": report.message, "leader": leader});
    let rows = report.targets.iter().map(|it| {
        let [role, state, step] =
            [json!(it.role), json!(it.state), json!(it.step)].map(|it| text(&it).to_owned());
        let update = format!("{} {}", it.command, it.update);
        [
            it.node.clone(),
            role,
            update,
            state,
            step,
            it.version.clone(),
            it.message.clone(),
        ]
    });
    let header = [
        "NODE", "ROLE", "COMMAND", "STATE", "STEP", "VERSION", "MESSAGE",
    ];
    let nodes = if report.targets.is_empty() {
        Vec::new()
    } else {
        table(header, rows)
    };
    [
        Answer::new(lines, "upgradePlan", &[plan]),
        Answer::new(nodes, "upgrade", &report.targets),
    ]
}

fn table<const N: usize>(
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> Vec<String> {
    let rows = Vec::from_iter([header.map(str::to_owned)].into_iter().chain(rows));
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
    };
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| cell.clone() + &" ".repeat(width - cell.chars().count()));
        Vec::from_iter(cells).join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}
