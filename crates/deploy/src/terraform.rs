//! Runs a project's Terraform components, and says how they are doing.

use std::{collections::BTreeMap, env, path::PathBuf, sync::Arc};

use windlass_blueprint::Diagnostics;
use windlass_component::Error as RunError;
use windlass_sandbox::tools;
use windlass_terraform::{
    Cause, Component, Error, Fate, Forecast, Observer, Outputs, Staying, Terraform,
};
use windlass_windsor::Project;

use super::{
    aim,
    consent::Consent,
    progress::{Progress, warn},
};
use crate::{connection, failure::Failure, session::Session, suggest};

/// In Windsor's blueprints, `destroy: false` on a component in the cluster means that it goes with the cluster.
const STAYING: Staying = Staying::OutsideCluster;

pub struct Infrastructure<'a> {
    session: &'a Session,
    project: Arc<Project>,
    terraform: Terraform,
    observer: Observer,
}

impl<'a> Infrastructure<'a> {
    /// `None` if the blueprint has no Terraform. It runs nothing.
    pub async fn check(
        project: &Arc<Project>,
        session: &'a Session,
    ) -> Result<Option<Self>, Failure> {
        if project.terraform_ids().is_empty() {
            return Ok(None);
        }
        let mut environment = BTreeMap::new();
        if session.global.sandbox {
            aim::refuse_real_context(project.context()).await?;
        }
        let mut checked = check(project, &environment, session).await;
        if session.global.sandbox
            && matches!(&checked, Err(Failure::Files(it)) if lacks_a_program(it))
        {
            let folder = session
                .stopper
                .blocking("installing OpenTofu", tools::opentofu)
                .await?;
            let inherited = env::var("PATH").unwrap_or_default();
            environment.insert(
                "PATH".to_owned(),
                format!("{inherited}:{}", folder.display()),
            );
            checked = check(project, &environment, session).await;
        }
        // Its providers must reach the cluster that gets the objects.
        if let Some(file) = chosen_kubeconfig(session, checked.is_ok()).await? {
            let file = std::path::absolute(&file)
                .unwrap_or(file)
                .display()
                .to_string();
            environment
                .extend(["KUBECONFIG", "KUBE_CONFIG_PATH"].map(|it| (it.to_owned(), file.clone())));
        }
        environment.extend((session.global.context.clone()).map(|it| ("KUBE_CTX".to_owned(), it)));
        if environment.keys().any(|it| it.starts_with("KUBE")) {
            checked = check(project, &environment, session).await;
        }
        Ok(checked?.map(|terraform| Self {
            observer: Progress::new(session).observer(session),
            project: project.clone(),
            session,
            terraform,
        }))
    }

    pub fn into_terraform(self) -> Terraform {
        self.terraform
    }

    pub async fn apply(&self, consent: Consent) -> Result<Outputs, Failure> {
        let inputs =
            |component: &Component, outputs: &Outputs| self.project.inputs(component, outputs);
        let observer = consent.observer(self.session);
        match self.terraform.apply(&inputs, &observer).await {
            Err(error) if consent == Consent::Withheld && lacks_consent(&error) => {
                Err(Failure::Lines(format!(
                    "{error}\nThere is no terminal to ask on. To destroy or replace them, run: {}",
                    suggest::again_with("--yes")
                )))
            }
            outcome => self.settled(outcome).await,
        }
    }

    pub async fn plan(&self) -> Result<(Vec<Forecast>, Outputs), Failure> {
        let inputs =
            |component: &Component, outputs: &Outputs| self.project.inputs(component, outputs);
        self.settled(self.terraform.plan(&inputs, &self.observer).await)
            .await
    }

    /// Fails if the blueprint reads an output of a component that was never applied, for that would pass for null.
    pub async fn applied_outputs(&self) -> Result<Outputs, Failure> {
        let mut outputs = self.outputs().await?;
        outputs.retain(|_, it| !it.is_empty());
        let (project, known) = (self.project.clone(), outputs.clone());
        let loaded = self.session.stopper.blocking("reading the files", move || {
            windlass_deploy::frontend::reload(project, &known, false)
        });
        match loaded.await?.is_provisional() {
            true => Err(Failure::failed(
                "--only runs no Terraform, and the blueprint needs outputs that it has not given yet; run up without it first",
            )),
            false => Ok(outputs),
        }
    }

    pub async fn outputs(&self) -> Result<Outputs, Failure> {
        self.settled(self.terraform.outputs(&self.observer).await)
            .await
    }

    /// The components that have resources: those that a destroy takes, in order, and those that stay.
    pub async fn fates(&self) -> Result<[Vec<String>; 2], Failure> {
        Ok(self
            .resources()
            .await?
            .map(|all| all.into_iter().map(|it| it.0).collect()))
    }

    /// The same, each with the addresses of its resources.
    pub async fn resources(&self) -> Result<[Vec<(String, Vec<String>)>; 2], Failure> {
        let fates = self.settled(self.terraform.fates(STAYING)).await?;
        let present = self
            .settled(self.terraform.resources(&self.observer).await)
            .await?;
        let of = |goes: bool| {
            let chosen = fates
                .iter()
                .filter(|(_, fate)| (*fate == Fate::Goes) == goes);
            chosen
                .filter_map(|(id, _)| Some((id.clone(), present.get(id)?.clone())))
                .collect()
        };
        Ok([of(true), of(false)])
    }

    /// Fails unless the inputs of these components can be evaluated, as their destroy needs.
    pub fn check_inputs(&self, ids: &[String], outputs: &Outputs) -> Result<(), Failure> {
        for id in ids {
            let inputs = self.project.inputs(&Component::new(id), outputs);
            inputs.map_err(|error| {
                Failure::Lines(format!("terraform {id} could not be destroyed:\n{error}"))
            })?;
        }
        Ok(())
    }

    /// Only once the cluster's objects are gone.
    pub async fn destroy(&self) -> Result<(), Failure> {
        let inputs =
            |component: &Component, outputs: &Outputs| self.project.inputs(component, outputs);
        self.settled(
            self.terraform
                .destroy(STAYING, &inputs, &self.observer)
                .await,
        )
        .await
    }

    async fn settled<T>(&self, outcome: Result<T, Error>) -> Result<T, Failure> {
        let stopper = &self.session.stopper;
        match outcome {
            Ok(value) => Ok(value),
            Err(Error::Incomplete(it)) if it.stopped => {
                it.failures
                    .iter()
                    .for_each(|it| warn(&self.session.output, it.to_string()));
                Err(stopper.explain(RunError::Stopped(stopper.stopped().await)))
            }
            Err(invalid @ Error::Invalid(_)) => Err(Failure::Usage(invalid.to_string())),
            Err(other) => Err(Failure::Lines(other.to_string())),
        }
    }
}

/// By Windsor's convention.
pub fn makes_cluster(id: &impl AsRef<str>) -> bool {
    windlass_terraform::makes_cluster(id.as_ref())
}

fn lacks_consent(error: &Error) -> bool {
    let Error::Incomplete(run) = error else {
        return false;
    };
    let mut causes = run.failures.iter().map(|it| &it.cause);
    !run.stopped && causes.any(|it| matches!(it, Cause::NoConsent(_)))
}

async fn check(
    project: &Arc<Project>,
    environment: &BTreeMap<String, String>,
    session: &Session,
) -> Result<Option<Terraform>, Failure> {
    let (project, environment) = (project.clone(), environment.clone());
    session
        .stopper
        .blocking("reading Terraform's modules", move || {
            project.terraform(environment)
        })
        .await
}

fn lacks_a_program(mistakes: &Diagnostics) -> bool {
    mistakes
        .iter()
        .all(|it| it.message.contains("install OpenTofu"))
}

/// No sandbox is started for bad input.
async fn chosen_kubeconfig(session: &Session, is_sound: bool) -> Result<Option<PathBuf>, Failure> {
    Ok(match session.global.sandbox {
        _ if !is_sound => None,
        true => Some(connection::ensure_sandbox(session).await?.kubeconfig),
        false => session.global.kubeconfig.clone(),
    })
}
