//! Runs a project's Terraform components, and says how they are doing.

use std::{collections::BTreeMap, env, path::PathBuf, sync::Arc};

use serde::Serialize;
use windlass_blueprint::{Diagnostics, Project};
use windlass_component::{Error as RunError, event::Event as RunEvent};
use windlass_sandbox::tools;
use windlass_terraform::{
    Component, Error, Event, Fate, Forecast, Observer, Outcome, Outputs, Staying, Step, Terraform,
};

use super::aim;
use crate::{
    connection,
    failure::Failure,
    output::{Answer, Message, Output},
    session::Session,
};

/// As in Windsor, where `destroy: false` often means that it goes with its cluster.
const STAYING: Staying = Staying::Alone;

pub struct Infrastructure<'a> {
    session: &'a Session,
    project: Arc<Project>,
    terraform: Terraform,
    observer: Observer,
}

#[derive(Serialize)]
struct News<'a> {
    component: &'a str,
    state: &'static str,
    message: &'a str,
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
            observer: observer(session),
            project: project.clone(),
            session,
            terraform,
        }))
    }

    pub async fn apply(&self) -> Result<Outputs, Failure> {
        let inputs =
            |component: &Component, outputs: &Outputs| self.project.inputs(component, outputs);
        self.settled(self.terraform.apply(&inputs, &self.observer).await)
            .await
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
            project.load_with(&known, false)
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
pub fn makes_cluster(id: &String) -> bool {
    id == "cluster" || id.starts_with("cluster/")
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

fn observer(session: &Session) -> Observer {
    let (output, stopped) = (session.output.clone(), session.stopper.stopped());
    let stop = async move {
        stopped.await;
        output.note("Waiting for Terraform to stop and save its state");
    };
    let output = session.output.clone();
    Observer::new(move |event| report(event, &output), stop)
}

fn warn(output: &Output, message: String) {
    output.send(Message::Run(RunEvent::Warning { message }));
}

fn report(event: Event, output: &Output) {
    let (id, state, message) = match event {
        Event::Started {
            step: Step::ReadState,
            ..
        } => return,
        Event::Started { id, step } => (id, "working", step.to_string()),
        Event::Progress { id, message } => (id, "working", message),
        Event::Warning { id, message } => {
            return warn(output, format!("terraform {id}: {message}"));
        }
        Event::Ended { id, outcome } => match outcome {
            Outcome::Applied => (id, "applied", String::new()),
            Outcome::Unchanged => (id, "unchanged", String::new()),
            Outcome::Planned => (id, "planned", String::new()),
            Outcome::Destroyed => (id, "destroyed", String::new()),
            Outcome::Empty => (id, "empty", String::new()),
            Outcome::Kept => (id, "kept", "it has destroy: false".to_owned()),
            Outcome::Failed => (id, "failed", String::new()),
            Outcome::Blocked { by } => (id, "blocked", format!("{by} has failed")),
            Outcome::Stopped => (id, "stopped", String::new()),
        },
    };
    let line = format!(
        "terraform {id} {state}{}{message}",
        if message.is_empty() { "" } else { ": " }
    );
    let news = News {
        component: &id,
        state,
        message: &message,
    };
    output.send(Message::Aside(Answer::new(
        vec![line],
        "terraform",
        &[news],
    )));
}
