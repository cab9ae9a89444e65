//! Renders charts with no cluster, for `render` and `graph`.

use std::{collections::HashSet, sync::Arc};

use futures::future::join_all;
use serde_json::{Value, json};
use windlass_api::{
    Blueprint, Chart, CrdPolicy, Declaration, RenderError, RenderOutput, Rendered, Renderer,
    secret_values::PublicWords,
};
use windlass_blueprint::decrypt::has_masked_values;
use windlass_component::run::OfflineJobs;
use windlass_engine::{Cluster, Object};
use windlass_helm::Helm;

use super::{charts_of, check, fetch, has_charts, mistakes, programs};
use crate::{Failure, Result, Workflow};

const NO_CLUSTER: &str = "Charts are rendered without a cluster: as installs, with Helm's default capabilities, and with a lookup that finds nothing. `windlass plan` renders them against the cluster";

impl Workflow {
    /// Gives each chart's component its objects, and its hooks in `rendered`. Its `secret_values` must not be shown.
    pub async fn render_charts(&self, blueprint: &mut Blueprint) -> Result<()> {
        if !has_charts(blueprint) {
            return Ok(());
        }
        check(blueprint)?;
        mistakes::refuse(fetch::all(self, blueprint, None).await?)?;
        self.note(NO_CLUSTER);
        for (name, _) in charts_of(blueprint).filter(|it| it.1.fetched.is_none()) {
            self.warn(format!(
                "{name} is left out, because Terraform has yet to give its chart's source"
            ));
        }
        let mut failures = Vec::new();
        let errors = self.render_offline(blueprint).await?;
        for (name, error) in errors {
            let is_masked =
                charts_of(blueprint).any(|it| it.0 == name && has_masked_values(blueprint, it.1));
            match error {
                RenderError::ValuesMissing(cause) => self.warn(format!(
                    "{name} is left out, because the files do not have all its values: {cause}"
                )),
                _ if is_masked => self.warn(format!(
                    "{name} is left out, because some of its values are encrypted or not known yet; --show-secrets decrypts them"
                )),
                other => failures.push(other.to_string()),
            }
        }
        match failures.is_empty() {
            true => Ok(()),
            false => Err(Failure::Lines(failures.join("\n"))),
        }
    }

    /// The same for a graph, which goes without the inferred edges of a chart that cannot be fetched or rendered.
    pub(crate) async fn outline_charts(
        &self,
        blueprint: &mut Blueprint,
        cluster: Option<Cluster>,
        fetches: bool,
    ) -> Result<()> {
        if let Some(cluster) = cluster.clone().filter(|_| has_charts(blueprint)) {
            let run = self.run_on(cluster);
            let left = run.leave_to_flux(blueprint, false);
            self.stopper.guard("reading the HelmReleases", left).await?;
        }
        if !has_charts(blueprint) {
            return Ok(());
        }
        // A graph needs no chart that it could install.
        let mut unusable = Vec::new();
        for declaration in &mut blueprint.components {
            let chart = declaration.chart.take_if(|it| !it.mistakes.is_empty());
            unusable.extend(chart.iter().flat_map(|it| it.mistakes.clone()));
        }
        for line in unusable {
            self.warn(format!("the graph may lack edges: {line}"));
        }
        let unfetched = match fetches {
            true => fetch::all(self, blueprint, cluster.as_ref()).await?,
            false => fetch::local(self, blueprint).await?,
        };
        for line in unfetched.into_iter().flat_map(|it| it.lines) {
            self.warn(format!("the graph may lack edges: {line}"));
        }
        let is_missing = |it: &(&str, &Chart)| it.1.fetched.is_none();
        let missing = charts_of(blueprint).filter(is_missing).count();
        if missing > 0 && !fetches {
            self.note(&format!(
                "The graph lacks the objects of the charts that would have to be fetched ({missing}), and the edges that they imply; --charts fetches them"
            ));
        }
        if missing == charts_of(blueprint).count() {
            return Ok(());
        }
        for (name, error) in self.render_offline(blueprint).await? {
            self.warn(format!("the graph may lack edges of {name}: {error}"));
        }
        Ok(())
    }

    /// Renders the charts that are fetched. It gives the error of each component that it could not render.
    async fn render_offline(
        &self,
        blueprint: &mut Blueprint,
    ) -> Result<Vec<(String, RenderError)>> {
        let helm = Helm::new(programs::find(self, blueprint).await?, None);
        let jobs = OfflineJobs::new(blueprint);
        let all = Vec::from_iter(
            blueprint
                .components
                .iter()
                .map(|it| render(&helm, &jobs, it)),
        );
        let all = async { Ok::<_, Failure>(join_all(all).await) };
        let outcomes = self.stopper.guard("rendering the charts", all).await?;
        drop(jobs);
        let mut errors = Vec::new();
        for (declaration, outcome) in blueprint.components.iter_mut().zip(outcomes) {
            match outcome {
                Ok(Some((output, secrets))) => self.put(declaration, output, secrets),
                Ok(None) => {}
                Err(error) => errors.push((declaration.name.clone(), error)),
            }
        }
        // One chart may use a kind that another defines.
        let scopes = blueprint.scopes();
        let charts = blueprint
            .components
            .iter_mut()
            .filter(|it| it.chart.is_some());
        for object in charts.flat_map(|it| &mut it.spec.objects) {
            if scopes.get(&object.kind()) == Some(&false) {
                object.set_namespace("");
            }
        }
        Ok(errors)
    }

    fn put(&self, declaration: &mut Declaration, output: RenderOutput, given: Vec<String>) {
        for warning in output.warnings {
            self.warn(warning);
        }
        let data = Value::from_iter(given.into_iter().map(|it| (it.clone(), Value::from(it))));
        let given = Object(json!({"apiVersion": "v1", "kind": "Secret", "stringData": data}));
        let all = || (output.objects.iter()).chain(output.hooks.iter().map(|it| &it.object));
        let (public, spec) = (PublicWords::of(all()), &mut declaration.spec);
        (spec.secret_values).extend(all().chain([&given]).flat_map(|it| public.secrets_of(it)));
        spec.objects = output.objects;
        spec.rendered = Some(Arc::new(Rendered {
            hooks: output.hooks,
            ..Rendered::default()
        }));
    }
}

/// The chart's output with its CRDs first, and the secret texts among its inputs. `None` if it has no fetched chart.
async fn render(
    helm: &Helm,
    jobs: &OfflineJobs<'_>,
    declaration: &Declaration,
) -> Result<Option<(RenderOutput, Vec<String>)>, RenderError> {
    let Some(chart) = declaration
        .chart
        .as_deref()
        .filter(|it| it.fetched.is_some())
    else {
        return Ok(None);
    };
    let job = jobs.job(helm, declaration)?;
    let mut output = helm.render(&job).await?;
    if chart.install.crds != CrdPolicy::Skip {
        let mut crds = helm.crds(&job).await?;
        let templated = HashSet::<_>::from_iter(output.objects.iter().map(Object::id));
        crds.retain(|it| !templated.contains(&it.id()));
        crds.append(&mut output.objects);
        output.objects = crds;
    }
    Ok(Some((output, job.secret_values)))
}
