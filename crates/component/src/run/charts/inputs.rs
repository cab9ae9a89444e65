//! Gathers what goes into a render, and computes its key.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use serde_json::{Value, json};
use windlass_api::{
    Blueprint, Chart, ComponentSpec, Declaration, RenderError, RenderJob, Renderer, SourceKind,
    secret_values::PublicWords,
    template::{self, FillError},
};
use windlass_engine::{
    GroupKind, Object, ObjectId, Resource, backoff::SHORT, digest::sha256_hex, kinds,
    watch::Observer,
};

use super::Charts;
use crate::{
    Result,
    apply::Values,
    compose::has_placeholder,
    context::Context,
    progress::{Progress, Reason},
    settled::SourceState,
};

/// The inputs of one chart at one moment.
pub(super) struct ChartInputs {
    /// As for an install.
    pub job: RenderJob,
    pub key: String,
    /// The values that came from Secrets.
    pub secrets: BTreeSet<String>,
}

impl From<RenderError> for Progress {
    fn from(error: RenderError) -> Self {
        match error {
            RenderError::ValuesMissing(_) => Self::working(
                Reason::VariableMissing,
                format!("waiting for its values: {error}"),
            ),
            RenderError::NotServed(_) => Self::working(Reason::KindNotServed, error),
            RenderError::Unavailable(_) => Self::working(Reason::RequestFailed, error)
                .waking(tokio::time::Instant::now() + SHORT),
            RenderError::Failed(_) => Self::failed(Reason::RenderFailed, error),
        }
    }
}

pub(super) fn secret_values(blueprint: &Blueprint) -> BTreeSet<String> {
    let objects = || blueprint.components.iter().flat_map(|it| &it.spec.objects);
    let public = PublicWords::of(objects());
    objects().flat_map(|it| public.secrets_of(it)).collect()
}

/// Makes the jobs of a blueprint's charts from the files alone.
pub struct OfflineJobs<'a> {
    sources: HashMap<ObjectId, &'a Object>,
    scopes: HashMap<GroupKind, bool>,
    secret_values: BTreeSet<String>,
}

impl<'a> OfflineJobs<'a> {
    /// Gathers what all the jobs share.
    pub fn new(blueprint: &'a Blueprint) -> Self {
        Self {
            sources: blueprint.declared_sources(),
            scopes: blueprint.scopes(),
            secret_values: secret_values(blueprint),
        }
    }

    /// The job of one chart, as for an install.
    pub fn job(
        &self,
        renderer: &dyn Renderer,
        declaration: &Declaration,
    ) -> Result<RenderJob, RenderError> {
        let no_chart = || RenderError::Failed(format!("{} has no chart", declaration.name));
        let (chart, spec) = (
            declaration.chart.as_deref().ok_or_else(no_chart)?,
            &declaration.spec,
        );
        let declared = &self.sources;
        let values = spec.variables.as_ref().map(|variables| {
            let sources = Vec::from_iter(
                variables
                    .from
                    .iter()
                    .map(|it| declared.get(&it.id()).copied()),
            );
            Values::of(variables, &sources, None)
        });
        let sources = Vec::from_iter(
            chart
                .values_from
                .iter()
                .map(|it| declared.get(&it.source.id()).copied()),
        );
        let mut job = inputs(renderer, chart, spec, &values.unwrap_or_default(), &sources)?.job;
        job.scopes = self.scopes.clone();
        job.secret_values.extend(self.secret_values.iter().cloned());
        Ok(job)
    }
}

impl Charts {
    /// Takes each source from the files if they declare it, and otherwise reads it by watch.
    pub(super) async fn inputs(
        &self,
        context: &Context,
        observer: &Observer,
        name: &str,
    ) -> Result<Result<ChartInputs, Progress>> {
        let (Some(renderer), Some(declared)) = (&self.renderer, self.declared.get(name)) else {
            return Ok(Err(Progress::failed(
                Reason::RenderFailed,
                "this command renders no charts",
            )));
        };
        let (chart, spec) = (&declared.chart, &declared.spec);
        let variables = spec.variables.as_ref().filter(|_| chart.template.is_some());
        let of_variables = variables
            .iter()
            .flat_map(|it| &it.from)
            .map(|it| (it.id(), None));
        let of_values = chart
            .values_from
            .iter()
            .map(|it| (it.source.id(), Some(&it.key)));
        let mut read = Vec::new();
        for (id, key) in Vec::from_iter(of_variables.chain(of_values)) {
            // One that is declared without its data gets that from a controller.
            let has_data = |it: &&Object| match key {
                Some(key) => ["data", "binaryData"]
                    .iter()
                    .any(|section| it.0[section].get(key).is_some()),
                None => it.0["data"].as_object().is_some_and(|it| !it.is_empty()),
            };
            if let Some(object) = self.sources.get(&id).filter(has_data) {
                read.push(Some(Arc::new(object.clone())));
                continue;
            }
            let live = observer
                .one(&Resource::built_in(id.kind.clone()), &id)
                .await?;
            if (live.as_ref()).is_some_and(|it| {
                context.settled.state(&id, it, observer.signal()) == SourceState::Unsettled
            }) {
                let message = format!("waiting for {id}, which holds its values, to be applied");
                return Ok(Err(Progress::working(Reason::VariableMissing, message)));
            }
            read.push(live);
        }
        let read = Vec::from_iter(read.iter().map(Option::as_deref));
        let (of_variables, of_values) = read.split_at(read.len() - chart.values_from.len());
        let values = variables
            .map(|it| Values::of(it, of_variables, None))
            .unwrap_or_default();
        Ok(match inputs(&**renderer, chart, spec, &values, of_values) {
            Ok(inputs)
                if self.placeholder.is_some_and(|it| {
                    has_placeholder(&(&inputs.job.values, &inputs.job.chart), it)
                }) =>
            {
                Err(Progress::working(
                    Reason::VariableMissing,
                    "its values need outputs of Terraform",
                ))
            }
            Ok(mut inputs) => {
                inputs.job.scopes = self.scopes.clone();
                inputs
                    .job
                    .secret_values
                    .extend(self.secret_values.iter().cloned());
                Ok(inputs)
            }
            Err(error) => Err(error.into()),
        })
    }
}

fn inputs(
    renderer: &dyn Renderer,
    chart: &Chart,
    spec: &ComponentSpec,
    variables: &Values,
    sources: &[Option<&Object>],
) -> Result<ChartInputs, RenderError> {
    let (chart, release) = (
        filled(chart, variables)?,
        spec.release.clone().unwrap_or_default(),
    );
    let values = renderer.values(&chart, sources)?;
    let mut secrets = of_secrets(renderer, &chart, sources)?;
    secrets.extend(spec.secret_values.iter().cloned());
    if chart.template.is_some() {
        let text = json!([values, chart.post_renderers]).to_string();
        secrets.extend(
            variables
                .secrets()
                .filter(|it| text.contains(json!(it).to_string().trim_matches('"')))
                .cloned(),
        );
    }
    let user = spec.service_account.as_ref().map(|it| it.user());
    let fetched = chart.fetched.clone().unwrap_or_default();
    let content = match chart.follows_version {
        true => json!([fetched.name, fetched.version]),
        false => json!(fetched.digest),
    };
    let names = [
        &release.name,
        &release.namespace,
        &release.storage_namespace,
    ];
    let output = json!([
        chart.post_renderers,
        chart.spares_hooks,
        chart.labels,
        chart.annotations,
        chart.upgrade.crds
    ]);
    let key = sha256_hex(
        json!([
            content,
            chart.values_files,
            values,
            chart.integers,
            names,
            user,
            output
        ])
        .to_string()
        .as_bytes(),
    );
    let job = RenderJob {
        chart: Chart {
            template: None,
            ..chart
        },
        name: release.name,
        namespace: release.namespace,
        revision: 1,
        secret_values: secrets.iter().cloned().collect(),
        values,
        user,
        ..RenderJob::default()
    };
    Ok(ChartInputs { job, key, secrets })
}

/// The chart with the variables in its values that only the cluster knows.
fn filled(chart: &Chart, variables: &Values) -> Result<Chart, RenderError> {
    let mut chart = chart.clone();
    let Some(source) = &chart.template else {
        return Ok(chart);
    };
    if let Some(missing) = variables.missing.first() {
        return Err(RenderError::ValuesMissing(format!(
            "{missing}, which holds its variables, does not exist"
        )));
    }
    let filled = template::fill(source, &variables.by_name, variables.unset_is_empty);
    let mut filled = filled.map_err(|error| match error {
        FillError::Unset(name) => {
            RenderError::ValuesMissing(format!("no source has the variable {name}"))
        }
        error => RenderError::Failed(
            variables
                .redactor()
                .redact(&format!("{}: {error}", chart.place)),
        ),
    })?;
    template::apply_schema(&mut filled, None);
    chart.values = filled.0["spec"]["values"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    chart.post_renderers = filled.list("/spec/postRenderers").to_vec();
    Ok(chart)
}

/// The texts in the values that its Secrets give.
fn of_secrets(
    renderer: &dyn Renderer,
    chart: &Chart,
    sources: &[Option<&Object>],
) -> Result<BTreeSet<String>, RenderError> {
    let pairs = chart
        .values_from
        .iter()
        .cloned()
        .zip(sources.iter().copied());
    let (values_from, sources): (Vec<_>, Vec<_>) = pairs
        .filter(|it| it.0.source.kind == SourceKind::Secret)
        .unzip();
    let only_secrets = Chart {
        place: chart.place.clone(),
        values_from,
        ..Chart::default()
    };
    let values = Value::Object(renderer.values(&only_secrets, &sources)?);
    let (mut texts, mut unread) = (BTreeSet::new(), vec![&values]);
    while let Some(value) = unread.pop() {
        match value {
            Value::String(text) => drop(texts.insert(text.clone())),
            Value::Number(number) => drop(texts.insert(number.to_string())),
            Value::Array(items) => unread.extend(items),
            Value::Object(fields) => unread.extend(fields.values()),
            Value::Null | Value::Bool(_) => {}
        }
    }
    Ok(texts)
}

/// A Secret that holds these texts, for [`PublicWords::secrets_of`].
pub(super) fn as_secret(texts: &BTreeSet<String>) -> Object {
    let data = texts
        .iter()
        .enumerate()
        .map(|(at, it)| (at.to_string(), json!(it)));
    Object(
        json!({"apiVersion": "v1", "kind": kinds::SECRET.kind, "stringData": Value::from_iter(data)}),
    )
}
