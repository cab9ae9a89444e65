//! `down` for a composed blueprint: the cluster's objects first, and only then Terraform's resources.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use serde_json::json;
use windlass_api::names;
use windlass_component::{Error, event::Plan, run::Target};
use windlass_deploy::frontend::LoadedFiles;
use windlass_engine::{GroupKind, backoff::patiently, cluster::Query};
use windlass_terraform::Outputs;
use windlass_windsor::Project;

use super::{
    aim, elsewhere,
    ledger::{Ledger, Placement},
    terraform::{Infrastructure, makes_cluster},
    unfinished,
};
use crate::{
    commands::Down,
    connection::{Connecting, Connection},
    destination,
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
    /// `early` is the connection by which the records were read, if any was tried.
    pub async fn run(&self, loaded: LoadedFiles, early: Option<Connecting>) -> Result<(), Failure> {
        let Some(terraform) = Infrastructure::check(&self.project, self.session).await? else {
            let connection = self.connect(early, false).await?;
            let here = Placement::by_address(loaded.name(), &connection);
            self.clear(loaded, connection).await?;
            if !self.down.only.is_given() {
                elsewhere::note_down(&self.project, &here, self.session).await?;
            }
            return Ok(());
        };
        let mut ledger = Ledger::open(self.project.context(), self.session).await?;
        if self.down.only.is_given() {
            let loaded = self
                .with_outputs(loaded, terraform.outputs().await?)
                .await?;
            let connection = self
                .connect(
                    early,
                    self.project.terraform_ids().iter().any(makes_cluster),
                )
                .await?;
            return self.clear(loaded, connection).await.map(drop);
        }
        let [going, staying] = terraform.fates().await?;
        let outputs = terraform.outputs().await?;
        terraform.check_inputs(&going, &outputs)?;
        self.announce(&going, &staying);
        let blueprint = loaded.name().to_owned();
        let loaded = self.with_outputs(loaded, outputs).await?;
        let set = self.down.files.flags()?.set.into_keys().collect();
        unfinished::note(&self.project, &blueprint, set)?;
        let has_asked = self
            .clear_first(loaded, early, &mut ledger, &going, &staying)
            .await?;
        if !going.is_empty() {
            let plan = Plan {
                blueprint: blueprint.clone(),
                ..Plan::default()
            };
            if !has_asked && !self.down.confirm(self.session, &plan).await? {
                return Err(Failure::failed(Error::Declined));
            }
            terraform.destroy().await?;
            ledger.clear()?;
        }
        unfinished::note(&self.project, &blueprint, BTreeSet::new())?;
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

    /// Empties the cluster, and fails unless what is `going` is then of no more use. Says whether the user was asked.
    async fn clear_first(
        &self,
        loaded: LoadedFiles,
        early: Option<Connecting>,
        ledger: &mut Ledger,
        going: &[String],
        staying: &[String],
    ) -> Result<bool, Failure> {
        let global = &self.session.global;
        let has_maker = self.project.terraform_ids().iter().any(makes_cluster);
        let is_destroyed = has_maker && !going.iter().chain(staying).any(makes_cluster);
        let is_excused = self.down.skip_cluster || is_destroyed;
        let is_empty = ledger.placements().is_empty()
            && (ledger.is_known() || loaded.components().next().is_none());
        let connection = match self.connect(early, has_maker).await {
            Ok(connection) => connection,
            Err(mistake @ Failure::Usage(_)) if global.kubeconfig.is_some() => return Err(mistake),
            Err(Failure::Failed(why) | Failure::Usage(why)) if is_excused || is_empty => {
                self.session
                    .output
                    .note(&format!("Passing over the cluster: {why}"));
                return Ok(false);
            }
            Err(Failure::Failed(why)) if !going.is_empty() => return Err(held_back(&why)),
            Err(other) => return Err(other),
        };
        let (name, here) = (
            loaded.name().to_owned(),
            Placement::of(loaded.name(), &connection).await,
        );
        let is_named = !global.sandbox
            && self.down.files.name.is_none()
            && (global.kubeconfig.is_some()
                || global.context.is_some()
                || self.project.context().kubeconfig().exists());
        let has_asked = self.clear(loaded, connection).await?;
        if has_asked || is_named || ledger.is_known() {
            ledger.remove(&here)?;
        }
        match ledger.placements().first() {
            _ if going.is_empty() || is_excused || is_empty => Ok(has_asked),
            Some(other) => Err(held_back(&format!(
                "{other} was brought up from these files too; take that down first"
            ))),
            None if ledger.is_known() => Ok(has_asked),
            None => Err(held_back(&format!(
                "the cluster at hand has nothing of {name}, and so may not be the right one; name that with --kubeconfig"
            ))),
        }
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
        loaded: LoadedFiles,
        outputs: Outputs,
    ) -> Result<LoadedFiles, Failure> {
        if !loaded.is_provisional() {
            return Ok(loaded);
        }
        let project = self.project.clone();
        let load = move || {
            Ok::<_, Failure>(
                windlass_deploy::frontend::reload(project, &outputs, false).unwrap_or(loaded),
            )
        };
        self.session
            .stopper
            .blocking("reading the files", load)
            .await
    }

    async fn connect(
        &self,
        early: Option<Connecting>,
        makes_cluster: bool,
    ) -> Result<Connection, Failure> {
        let global = aim::at(&self.session.global, self.project.context(), makes_cluster)?;
        destination::announce(&global, self.session);
        let early = early.filter(|it| it.global().kubeconfig == global.kubeconfig);
        let connecting = early.unwrap_or_else(|| Connecting::to(global));
        connecting.finish(self.session).await
    }

    /// Says whether there was anything to ask about.
    async fn clear(&self, loaded: LoadedFiles, connection: Connection) -> Result<bool, Failure> {
        elsewhere::warn(&loaded, &connection, self.session).await;
        let looked = self.refuse_unrecorded(&loaded, &connection);
        self.session
            .stopper
            .guard("looking for Flux's objects", looked)
            .await?;
        let blueprint = self.down.files.resolve(&loaded, &connection)?;
        self.down
            .take_down(
                self.session,
                Target::Files(blueprint.into()),
                connection.cluster,
            )
            .await
    }

    /// What Windsor brought up has no record, so it would stay while its cluster is destroyed.
    async fn refuse_unrecorded(
        &self,
        loaded: &LoadedFiles,
        connection: &Connection,
    ) -> Result<(), Failure> {
        let kind = GroupKind::of("kustomize.toolkit.fluxcd.io/v1", "Kustomization");
        let Some(resource) = connection.catalog.preferred(&kind) else {
            return Ok(());
        };
        let query = Query::all(resource).metadata();
        let found = patiently(|| connection.cluster.list(&query)).await?;
        let nodes: HashSet<_> = loaded.components().collect();
        let owners = [names::COMPONENT_LABEL, "kustomize.toolkit.fluxcd.io/name"];
        let unrecorded = found
            .iter()
            .filter(|it| owners.iter().all(|key| it.label(key).is_none()));
        let mut ours = unrecorded.filter(|it| match it.label("windsorcli.dev/context") {
            Some(context) => context == self.project.context().name,
            None => nodes.contains(it.name()) && it.namespace() == self.project.gitops_namespace(),
        });
        match ours.next() {
            Some(first) if !self.down.skip_cluster => Err(Failure::failed(format!(
                "{}, or add --skip-cluster to leave it",
                Error::Unadopted(first.id())
            ))),
            _ => Ok(()),
        }
    }
}

fn held_back(why: &str) -> Failure {
    Failure::failed(format!(
        "{why}. Terraform destroys nothing before the cluster's objects are gone; if the cluster is, add --skip-cluster"
    ))
}
