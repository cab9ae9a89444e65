//! `windlass status`.

use std::{collections::BTreeMap, time::Duration};

use clap::Args;
use serde_json::json;
use windlass_api::names;
use windlass_autopilot::{
    api::plans,
    standing::{self, Report},
};
use windlass_component::{
    Error, components,
    event::State,
    run::{self, Standing},
};
use windlass_engine::{
    Cluster, Object, ObjectId,
    backoff::{Backoff, SHORT},
    cluster::Query,
    kinds,
    object::text,
    watch::Observer,
};

use crate::{
    connection::Connecting,
    failure::Failure,
    files::{Files, Vaults},
    output::{Answer, Message, state_name},
    project::aim,
    session::Session,
};

/// A look lists every record, so changes that come together share one.
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    files: Files,

    /// Go on, and print each row again when it changes
    #[arg(short, long)]
    watch: bool,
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
        if self.watch {
            return session
                .stopper
                .guard("watching", watch(&cluster, name.as_deref(), session))
                .await;
        }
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

/// Ends only with an error that cannot pass by itself.
async fn watch(cluster: &Cluster, name: Option<&str>, session: &Session) -> Result<(), Failure> {
    let (observer, mut backoff) = (Observer::new(cluster), Backoff::default());
    let (mut shown, mut plan): (Option<Vec<Standing>>, _) = (None, Vec::new());
    loop {
        let wake_at = match look(&observer, name).await {
            Ok((standings, upgrade)) => {
                backoff.reset();
                let news = news(shown.as_deref(), &standings);
                let rows = component_table(&[&standings[..], &news].concat());
                let header = rows.first().filter(|_| shown.is_none());
                let lines = header
                    .into_iter()
                    .chain(&rows[1 + standings.len()..])
                    .cloned()
                    .collect();
                session
                    .output
                    .send(Message::Answer(Answer::new(lines, "status", &news)));
                let answers = Vec::from_iter(upgrade.iter().flat_map(upgrade_answers));
                let lines = Vec::from_iter(answers.iter().flat_map(|it| it.lines.clone()));
                if std::mem::replace(&mut plan, lines) != plan {
                    answers
                        .into_iter()
                        .for_each(|it| session.output.send(Message::Answer(it)));
                }
                shown
                    .insert(standings)
                    .iter()
                    .filter_map(|it| it.changes_at)
                    .min()
            }
            Err(Error::Cluster(error)) if error.is_transient() => Some(backoff.failed(SHORT)),
            Err(error) => return Err(Failure::failed(error)),
        };
        observer.release_unread();
        observer.changed(wake_at).await;
        tokio::time::sleep(BETWEEN_LOOKS).await;
    }
}

/// Subscribes the observer to all that it reads.
async fn look(
    observer: &Observer,
    name: Option<&str>,
) -> Result<(Vec<Standing>, Option<Report>), Error> {
    let (cluster, crds) = (
        observer.cluster(),
        observer.view(&Query::crd_conditions()).await?,
    );
    for resource in [components(), plans()] {
        let crd = ObjectId::new(
            kinds::CRD,
            "",
            format!("{}.{}", resource.plural, resource.kind.group),
        );
        if crds.get(&crd).is_some_and(|it| kinds::is_established(&it)) {
            match observer.view(&Query::all(&resource).metadata()).await {
                Err(error) if error.is_forbidden() && resource == plans() => {}
                view => _ = view?.revision(),
            }
        }
    }
    let standings = run::status_by(observer, name).await?;
    let upgrade = upgrade(cluster, &standings, name.is_some()).await?;
    Ok((standings, upgrade))
}

/// The rows that differ from those shown, and one for each component that has gone.
fn news(shown: Option<&[Standing]>, now: &[Standing]) -> Vec<Standing> {
    let row = |it: &Standing| (it.state, it.ready, it.objects, it.message.clone());
    let mut before: BTreeMap<&str, &Standing> = shown
        .into_iter()
        .flatten()
        .map(|it| (&*it.component, it))
        .collect();
    let changed = now
        .iter()
        .filter(|it| before.remove(&*it.component).map(row) != Some(row(it)));
    let mut news = Vec::from_iter(changed.cloned());
    news.extend(before.into_values().map(|it| Standing {
        state: State::Gone,
        message: String::new(),
        ready: 0,
        ..it.clone()
    }));
    news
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
