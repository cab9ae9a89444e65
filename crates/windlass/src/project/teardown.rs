//! `down` for a composed blueprint: the cluster's objects first, and only then Terraform's resources.

use std::{collections::HashSet, sync::Arc};

use serde_json::json;
use windlass_blueprint::{Loaded, Project};
use windlass_component::{Error, api::Blueprint, event::Plan, names, run::Target};
use windlass_engine::{GroupKind, backoff::patiently, cluster::Query};

use super::{
    aim,
    terraform::{Infrastructure, makes_cluster},
};
use crate::{
    commands::Down,
    connection::{Connecting, Connection},
    failure::Failure,
    output::{Answer, Message},
    session::Session,
};

pub struct Teardown<'a> {
    pub down: &'a Down,
    pub session: &'a Session,
    pub project: Arc<Project>,
}

impl Teardown<'_> {
    pub async fn run(&self, loaded: Loaded) -> Result<(), Failure> {
        let Some(terraform) = Infrastructure::check(&self.project, self.session).await? else {
            let connection = self.connect(false).await?;
            return self.clear(loaded, connection).await.map(drop);
        };
        let [going, staying] = terraform.fates().await?;
        self.announce(&going, &staying);
        let name = loaded.name().to_owned();
        let loaded = self.with_outputs(loaded, &terraform).await?;
        let has_maker = self.project.terraform_ids().iter().any(makes_cluster);
        let has_cluster = going.iter().chain(&staying).any(makes_cluster);
        let may_be_gone = self.down.skip_cluster
            || terraform.has_cleared_cluster()
            || (has_maker && !has_cluster)
            || loaded.components().next().is_none();
        let has_asked = match self.connect(has_maker).await {
            Ok(connection) => self.clear(loaded, connection).await?,
            Err(Failure::Failed(why) | Failure::Usage(why)) if may_be_gone => {
                self.session
                    .output
                    .note(&format!("Passing over the cluster: {why}"));
                false
            }
            Err(Failure::Failed(why)) if !going.is_empty() => {
                return Err(Failure::Failed(format!("{why}{HELD_BACK}")));
            }
            Err(other) => return Err(other),
        };
        if !going.is_empty() {
            let is_named = aim::is_chosen(&self.session.global)
                || self.project.context().kubeconfig().exists();
            if has_cluster && !(has_asked || is_named || may_be_gone) {
                return Err(Failure::Failed(format!(
                    "the cluster at hand has nothing of {name}, and so may not be the one that Terraform made; name that with --kubeconfig{HELD_BACK}"
                )));
            }
            if !has_asked
                && !self
                    .down
                    .confirm(
                        self.session,
                        &Plan {
                            blueprint: name,
                            ..Plan::default()
                        },
                    )
                    .await?
            {
                return Err(Failure::failed(Error::Declined));
            }
            terraform.destroy().await?;
        }
        let lines = [("destroyed", &going), ("kept", &staying)]
            .into_iter()
            .filter(|it| !it.1.is_empty());
        let lines =
            lines.map(|(what, ids)| format!("Terraform components {what}: {}", ids.join(", ")));
        self.session
            .output
            .send(Message::Closing(Answer::lines(lines.collect())));
        Ok(())
    }

    fn announce(&self, going: &[String], staying: &[String]) {
        let list = |title: &str, ids: &[String]| {
            let title = ids.first().map(|_| title.to_owned());
            Vec::from_iter(
                title
                    .into_iter()
                    .chain(ids.iter().map(|it| format!("  {it}"))),
            )
        };
        let lines = [
            list(
                "Terraform destroys these components' resources, once the cluster's objects are gone:",
                going,
            ),
            list("These Terraform components stay:", staying),
        ];
        let record = json!({"components": going, "staying": staying});
        self.session.output.send(Message::Aside(Answer::new(
            lines.concat(),
            "terraformPlan",
            &[record],
        )));
    }

    /// Where the outputs do not suffice, as after a partial destroy, it stays provisional.
    async fn with_outputs(
        &self,
        loaded: Loaded,
        terraform: &Infrastructure<'_>,
    ) -> Result<Loaded, Failure> {
        if !loaded.is_provisional() {
            return Ok(loaded);
        }
        let (project, outputs) = (self.project.clone(), terraform.outputs().await?);
        let load = move || Ok::<_, Failure>(project.load_with(&outputs, false).unwrap_or(loaded));
        self.session
            .stopper
            .blocking("reading the files", load)
            .await
    }

    async fn connect(&self, makes_cluster: bool) -> Result<Connection, Failure> {
        let global = aim::at(&self.session.global, self.project.context(), makes_cluster)?;
        Connecting::to(global).finish(self.session).await
    }

    /// Says whether there was anything to ask about.
    async fn clear(&self, loaded: Loaded, connection: Connection) -> Result<bool, Failure> {
        let looked = self.refuse_unrecorded(&loaded, &connection);
        self.session
            .stopper
            .guard("looking for Flux's objects", looked)
            .await?;
        let mut blueprint: Blueprint = self.down.files.resolve(&loaded, &connection)?;
        // No hook may run with a marker for a value. The records have the real ones.
        if loaded.is_provisional() {
            blueprint.components.clear();
        }
        self.down
            .take_down(self.session, Target::Files(blueprint), connection.cluster)
            .await
    }

    /// What Windsor brought up has no record, so it would stay while its cluster is destroyed.
    async fn refuse_unrecorded(
        &self,
        loaded: &Loaded,
        connection: &Connection,
    ) -> Result<(), Failure> {
        let kind = GroupKind::of("kustomize.toolkit.fluxcd.io/v1", "Kustomization");
        let Some(resource) = connection.catalog.preferred(&kind) else {
            return Ok(());
        };
        let query = Query::all(resource)
            .within(&self.project.gitops_namespace())
            .metadata();
        let found = patiently(|| connection.cluster.list(&query)).await?;
        let nodes: HashSet<_> = loaded.components().collect();
        let owners = [names::COMPONENT_LABEL, "kustomize.toolkit.fluxcd.io/name"];
        let unrecorded = found
            .iter()
            .filter(|it| owners.iter().all(|key| it.label(key).is_none()));
        let mut ours = unrecorded.filter(|it| match it.label("windsorcli.dev/context") {
            Some(context) => context == self.project.context().name,
            None => nodes.contains(it.name()),
        });
        match ours.next() {
            Some(first) if !self.down.skip_cluster => Err(Failure::failed(format!(
                "{} was applied by Windsor, and Windlass has no record of it; take it over with `up --via flux` and then run down, or add --skip-cluster to leave it",
                first.id()
            ))),
            _ => Ok(()),
        }
    }
}

const HELD_BACK: &str = ". Terraform destroys nothing before the cluster's objects are gone; if the cluster is, add --skip-cluster";
