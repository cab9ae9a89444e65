//! Observes the settings, declares the Components, and reports what is live whatever came of that.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};
use windlass_component::{Error, Result, operand::Operand};
use windlass_engine::{
    Object,
    backoff::instant_of,
    cluster::{Precondition, Query},
    conditions::whole_seconds,
    controller::{Harness, Managed, Meter, Next, Reconcile, Regarding, Severity},
    kinds,
    watch::Observer,
};

use super::{
    log_failure,
    reading::{self, alive, one, resource},
};
use crate::{
    Settings,
    api::{
        ClusterOperatorStatus, INFRA_NAMESPACE, LogLevel, NAME, OperatorStatus, field,
        operator_config, setting,
    },
    config::{self, Capabilities},
    manager::Manager,
    objects::{self, CLIENT_CA, CONFIG, CONFIG_KEY, Inputs, SERVING_CERT, USER_CA},
    status::{self, Errors, ManagerState, StatusInputs},
};

/// Reconciles the OpenShiftControllerManager `cluster`, and its ClusterOperator.
pub struct OperandReconciler<'a> {
    harness: &'a Harness,
    settings: &'a Settings,
    observer: Observer,
    operand: Operand,
    /// As last acted on.
    log_level: Option<LogLevel>,
    management_state: String,
}

impl Reconcile for OperandReconciler<'_> {
    type Error = Error;

    fn observer(&self) -> &Observer {
        &self.observer
    }

    async fn reconcile(&mut self) -> Result<Next> {
        let id = operator_config();
        let Some(mut operator_config) = Managed::one(&self.observer, &resource(&id), &id).await?
        else {
            return delete_cluster_operator(&self.observer)
                .await
                .map(|()| Next::Wait(None));
        };
        self.apply_operator_settings(&operator_config);
        let mut errors = Errors::default();
        let declared = self.declare(&mut operator_config, &mut errors).await;
        match &declared {
            Err(Error::Cluster(error)) if error.is_conflict() => {}
            Err(error) => errors.workloads.push(error.to_string()),
            Ok(_) => {}
        }
        let before: OperatorStatus = field(&operator_config, "/status").unwrap_or_default();
        let facts = StatusInputs {
            generation: match declared {
                Ok(true) => operator_config.generation(),
                _ => before.observed_generation,
            },
            version: self.settings.release.version.as_deref(),
            managers: [
                self.live(Manager::Main).await?,
                self.live(Manager::Route).await?,
            ],
            errors,
        };
        let now = whole_seconds(Timestamp::now());
        let status = status::operator(before.clone(), &facts, now);
        operator_config.save_status(&before, &status).await?;
        let changes_at = report(&self.observer, &status, now).await?;
        declared.map(|_| Next::Wait(changes_at.map(instant_of)))
    }

    fn report(&mut self, error: &Error) {
        log_failure(error);
    }

    fn meter(&self) -> Option<&Meter> {
        Some(&self.harness.meter)
    }
}

impl<'a> OperandReconciler<'a> {
    pub fn new(harness: &'a Harness, settings: &'a Settings) -> Self {
        Self {
            harness,
            settings,
            observer: Observer::new(&harness.cluster),
            operand: Operand::new(&harness.cluster, NAME),
            log_level: None,
            management_state: String::new(),
        }
    }

    /// Acts on the fields that are about the operator itself.
    fn apply_operator_settings(&mut self, operator_config: &Object) {
        let level = LogLevel::of(operator_config.text("/spec/operatorLogLevel"));
        if self.log_level.replace(level) != Some(level) {
            (self.settings.set_log_level)(match level {
                LogLevel::Normal => None,
                LogLevel::Debug => Some(tracing::Level::DEBUG),
                LogLevel::Trace | LogLevel::TraceAll => Some(tracing::Level::TRACE),
            });
        }
        let state = operator_config.text("/spec/managementState");
        if state != self.management_state && !matches!(state, "" | "Managed" | "Force") {
            let note = format!(
                "managementState {state} acts as Managed, for the operand is part of the control plane"
            );
            let (recorder, about) = (&self.harness.recorder, Regarding::object(operator_config));
            recorder.record(about, Severity::Warning, "ManagementStateIgnored", &note);
        }
        state.clone_into(&mut self.management_state);
    }

    /// Says whether the Components are now what the spec asks for.
    async fn declare(
        &mut self,
        operator_config: &mut Managed,
        errors: &mut Errors,
    ) -> Result<bool> {
        let observer = &self.observer;
        let (sources, release) = (reading::sources(observer).await, &self.settings.release);
        let last = &operator_config.0["spec"]["observedConfig"];
        let observed = config::observe(&sources, last, release.operator_version.as_deref());
        errors.observation = observed.errors;
        if observed.config.0 != *last {
            let mut changed = Object::clone(operator_config);
            changed.set(&["spec", "observedConfig"], observed.config.0.clone());
            let resource = resource(&changed.id());
            operator_config.update(observer.cluster().replace(&resource, &changed).await?);
        }
        let log_level = LogLevel::of(operator_config.text("/spec/logLevel"));
        let inputs = match reading::inputs(observer, release, log_level).await {
            Ok(inputs) => inputs,
            Err(unknown) => {
                errors.copies.push(unknown);
                return Ok(false);
            }
        };
        if !inputs.has_infra {
            let lack = format!(
                "the namespace {INFRA_NAMESPACE} is missing, and with it two Roles and their bindings"
            );
            errors.statics.push(lack);
        }
        if inputs.client_ca.is_none() {
            let lack = format!(
                "{} is missing, so no new pod can start",
                reading::client_ca()
            );
            errors.copies.push(lack);
        }
        let capabilities = sources.capabilities.ok().flatten().unwrap_or_default();
        let mut components = Vec::new();
        for manager in Manager::BOTH {
            let file = self
                .file(manager, &capabilities, operator_config, errors)
                .await?;
            components.push(objects::component(manager, &inputs, &file));
        }
        errors.workloads.dedup();
        self.operand.declare(observer, components).await?;
        self.remove_stray_copies(&inputs).await?;
        Ok(true)
    }

    /// A copy goes with its source, although the pods mount it, so pruning would keep it.
    async fn remove_stray_copies(&self, inputs: &Inputs) -> Result<()> {
        let observer = &self.observer;
        let copies = [
            (Manager::Main, USER_CA, &inputs.user_ca),
            (Manager::Main, CLIENT_CA, &inputs.client_ca),
            (Manager::Route, CLIENT_CA, &inputs.client_ca),
        ];
        for (manager, name, _) in copies.into_iter().filter(|it| it.2.is_none()) {
            let id = manager.config_map(name);
            if let Some(stray) = alive(observer, &id).await? {
                observer.cluster().delete(&resource(&id), &stray).await?;
            }
        }
        Ok(())
    }

    /// `config.yaml`. While the overrides are invalid it is the last one, or if there is none, that without them.
    async fn file(
        &self,
        manager: Manager,
        capabilities: &Capabilities,
        operator_config: &Object,
        errors: &mut Errors,
    ) -> Result<String> {
        let spec = &operator_config.0["spec"];
        let layered =
            |overrides| config::layered(manager, capabilities, &spec["observedConfig"], overrides);
        match layered(&spec["unsupportedConfigOverrides"]) {
            Ok(file) => return Ok(file),
            Err(fault) => errors.workloads.push(fault),
        }
        let id = manager.config_map(CONFIG);
        let last = match self.operand.last_declared(&id).await? {
            Some(declared) => Some(Arc::new(declared)),
            None => one(&self.observer, &id).await?,
        };
        let last = last.and_then(|it| it.0["data"][CONFIG_KEY].as_str().map(str::to_owned));
        Ok(last.unwrap_or_else(|| layered(&Value::Null).unwrap_or_default()))
    }

    async fn live(&self, manager: Manager) -> Result<ManagerState> {
        let observer = &self.observer;
        let certificate = manager.id(kinds::SECRET, SERVING_CERT);
        Ok(ManagerState {
            lacks_certificate: one(observer, &certificate).await?.is_none(),
            operand: self.operand.status(observer, manager.name()).await?,
            deployment: one(observer, &manager.deployment()).await?,
            lacks_namespace: !reading::is_usable(observer, manager.namespace()).await?,
        })
    }
}

/// Keeps the ClusterOperator, and gives when its status changes by itself.
async fn report(
    observer: &Observer,
    status: &OperatorStatus,
    now: Timestamp,
) -> Result<Option<Timestamp>> {
    let id = setting("ClusterOperator", NAME);
    let (cluster, resource) = (observer.cluster(), resource(&id));
    let view = observer.view(&Query::one(&resource, &id)).await?;
    let live = match view.get(&id) {
        Some(live) => live,
        None => {
            let api_version = id.kind.api_version("v1");
            let new = json!({"apiVersion": api_version, "kind": id.kind.kind, "metadata": {"name": NAME}, "spec": {}});
            let made = cluster.apply(&resource, Object(new), Precondition::Absent);
            let made = Arc::new(made.await?);
            view.offer(made.clone());
            made
        }
    };
    let mut live = Managed::new(cluster, &view, live);
    let before: ClusterOperatorStatus = field(&live, "/status").unwrap_or_default();
    let (after, changes_at) = status::cluster_operator(before.clone(), status, now);
    live.save_status(&before, &after).await?;
    Ok(changes_at)
}

/// Without `cluster` there is nothing to report. The operand stays.
async fn delete_cluster_operator(observer: &Observer) -> Result<()> {
    let (cluster, id) = (observer.cluster(), setting("ClusterOperator", NAME));
    let (configs, name) = (resource(&operator_config()), operator_config().name);
    if let Some(live) = alive(observer, &id).await?
        && cluster.get(&configs, "", &name).await?.is_none()
    {
        cluster.delete(&resource(&id), &live).await?;
    }
    Ok(())
}
