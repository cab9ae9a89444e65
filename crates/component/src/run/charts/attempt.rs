//! Makes the next revision of a release: an install, an upgrade, or a takeover from Helm's storage.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;
use tokio::time::Instant;
use windlass_api::{
    CrdPolicy, Entry, Release, ReleaseAction, RenderJob, RenderOutput, Rendered, Renderer,
    names::{COMPONENT_LABEL, RELEASE_LABEL},
    policy,
    secret_values::{PublicWords, SecretValues},
};
use windlass_engine::{
    Object, ObjectId, Resource, apply::other_owner, cluster::Query, kinds, watch::Observer,
};

use super::{
    Charts, Declared,
    inputs::{ChartInputs, as_secret},
};
use crate::{
    apply::access::is_of_another,
    compose::{keep_crds, put_render, settle_timing},
    context::Context,
    progress::{Progress, Reason, some_of},
    run::prune_refusal,
    store::{Record, Render, helm},
};

/// A revision that is about to be rendered.
pub(super) struct Attempt {
    pub inputs: ChartInputs,
    action: ReleaseAction,
    adopts: bool,
    /// The manifest that Helm has stored, if that is what the files give.
    reused: Option<RenderOutput>,
    /// The objects that Helm has installed.
    installed: Vec<Entry>,
    /// The CRDs of its `crds` folders that are its own to apply.
    pub crds: Vec<Object>,
}

/// Whether Flux has added 12 digits of a digest or commit to the stored chart's version.
fn has_version_suffix(document: &Value) -> bool {
    let version = document["chart"]["metadata"]["version"]
        .as_str()
        .unwrap_or_default();
    (version.rsplit_once('+'))
        .is_some_and(|(_, it)| it.len() == 12 && it.bytes().all(|it| it.is_ascii_hexdigit()))
}

impl Charts {
    fn parts(&self, record: &Record) -> Result<(&dyn Renderer, &Declared, &Release), Progress> {
        let find = || {
            let declared = self.declared.get(record.name())?;
            Some((
                self.renderer.as_deref()?,
                declared,
                declared.spec.release.as_ref()?,
            ))
        };
        find().ok_or_else(|| Progress::failed(Reason::RenderFailed, "it has no chart".to_owned()))
    }

    /// Decides what kind of revision it is, and reads its CRDs.
    pub(super) async fn begin(
        &self,
        context: &Context,
        observer: &Observer,
        record: &Record,
        mut inputs: ChartInputs,
    ) -> Result<Attempt, Progress> {
        let (_, _, target) = self.parts(record)?;
        // Helm's Secrets are read with Windlass's own identity.
        let (account, resource) = (
            record.spec.service_account.as_ref(),
            Resource::built_in(kinds::SECRET),
        );
        let secrets = ObjectId::new(kinds::SECRET, &target.storage_namespace, "");
        self.access
            .require(context, account, &resource, &secrets)
            .await?;
        let stored = helm::list(&context.target, &target.storage_namespace, &target.name).await?;
        let own = record
            .spec
            .release
            .as_ref()
            .filter(|it| it.is(target) && it.namespace == target.namespace);
        let current = own.and_then(|it| it.current.as_ref());
        let deployed = record.status.release.deployed.as_ref();
        let has_succeeded = current
            .is_some_and(|it| it.action != ReleaseAction::Install || record.is_deployed())
            || (current.is_some() && deployed.is_some_and(|it| it.name == target.name));
        let numbers = (record.spec.release.iter().map(Release::revision))
            .chain(deployed.map(|it| it.revision))
            .chain(stored.last().map(helm::revision));
        let job = &mut inputs.job;
        job.revision = numbers.max().unwrap_or_default() + 1;
        job.is_upgrade = has_succeeded;
        job.has_version_suffix = record
            .spec
            .rendered
            .as_ref()
            .is_some_and(|it| it.has_version_suffix);
        let mut attempt = Attempt {
            action: ReleaseAction::Install,
            adopts: current.is_some_and(|it| it.adopts) && !record.is_deployed(),
            reused: None,
            installed: Vec::new(),
            crds: Vec::new(),
            inputs,
        };
        let is_foreign = |it: &&Object| {
            helm::status(it) != "uninstalled"
                && current.is_none_or(|own| helm::revision(it) > own.revision)
        };
        if let Some(newest) = stored.last().filter(is_foreign) {
            self.check_takeover(context, observer, record, newest)
                .await?;
            self.take_over(context, record, &stored, &mut attempt)
                .await?;
        }
        attempt.action = match (&attempt.reused, attempt.inputs.job.is_upgrade) {
            (Some(_), _) => ReleaseAction::Adopt,
            (None, true) => ReleaseAction::Upgrade,
            (None, false) => ReleaseAction::Install,
        };
        attempt.crds = self.crds(context, record, &attempt.inputs.job).await?;
        Ok(attempt)
    }

    async fn check_takeover(
        &self,
        context: &Context,
        observer: &Observer,
        record: &Record,
        newest: &Object,
    ) -> Result<(), Progress> {
        let (_, _, target) = self.parts(record)?;
        let blueprint = |name: &str| name.split_once('.').map(|it| it.0.to_owned());
        let was_ours = newest
            .label(RELEASE_LABEL)
            .is_some_and(|it| blueprint(it) == blueprint(record.name()));
        let release = format!(
            "the Helm release {}/{}",
            target.storage_namespace, target.name
        );
        if let Some((account, holder)) =
            (record.spec.service_account.as_ref()).zip(newest.label(RELEASE_LABEL))
            && holder != record.name()
            && is_of_another(context, account, holder).await?
        {
            let message = format!("{release} belongs to a Component that acts as somebody else");
            return Err(Progress::failed(Reason::OwnedByAnother, message));
        }
        if !(self.options.adopt || was_ours || self.replaced.replaces(record.name())) {
            let by = newest
                .label(RELEASE_LABEL)
                .map_or("Helm".to_owned(), |it| format!("the Component {it}"));
            let message = format!(
                "{by} has stored revision {} of {release}; `up --adopt` takes it over",
                helm::revision(newest)
            );
            return Err(Progress::failed(Reason::OwnedByAnother, message));
        }
        let is_busy = |it: &Object| {
            helm::status(it).starts_with("pending-") || helm::status(it) == "uninstalling"
        };
        if !is_busy(newest) {
            return Ok(());
        }
        let view = observer
            .view(&helm::query(&target.storage_namespace, &target.name))
            .await?;
        let has_ended = view.get(&newest.id()).is_none_or(|it| !is_busy(&it));
        let message = format!(
            "waiting for {release}, whose status is {}",
            helm::status(newest)
        );
        Err(Progress::working(Reason::Progressing, message).waking(has_ended.then(Instant::now)))
    }

    async fn take_over(
        &self,
        context: &Context,
        record: &Record,
        stored: &[Object],
        attempt: &mut Attempt,
    ) -> Result<(), Progress> {
        let (renderer, ..) = self.parts(record)?;
        let (name, job) = (record.name(), &mut attempt.inputs.job);
        let succeeded = stored
            .iter()
            .rposition(|it| matches!(helm::status(it), "deployed" | "superseded"));
        (attempt.adopts, job.is_upgrade) = (true, succeeded.is_some());
        // Helm does not store what was done to the manifest after the chart. Flux's HelmRelease says so.
        let is_comparable = match self.replaced.replaces(name) {
            true => self.replaced.settled.contains(name),
            false => {
                job.chart.post_renderers.is_empty()
                    && job.chart.labels.is_empty()
                    && job.chart.annotations.is_empty()
            }
        };
        // A revision that failed may have applied some objects, and left others of the one before.
        for at in BTreeSet::from_iter(succeeded.into_iter().chain([stored.len() - 1])) {
            let (secret, document) = helm::read(&context.target, &stored[at]).await?;
            let had_values = document["config"]
                .as_object()
                .is_some_and(|it| !it.is_empty());
            if had_values && job.values.is_empty() && !self.resets_values {
                let message = format!(
                    "Helm has values for this release, and this run has none; pass what `helm get values {} -n {}` prints, or --reset-values for the chart's defaults",
                    job.name,
                    secret.namespace()
                );
                return Err(Progress::failed(Reason::RenderFailed, message));
            }
            job.has_version_suffix = has_version_suffix(&document);
            let (output, is_same) = renderer.read_release(job, &document).await?;
            attempt
                .installed
                .extend(output.objects.iter().map(|it| Entry {
                    protected: policy::is_protected(it),
                    ..Entry::of(it)
                }));
            let is_reusable = is_same && is_comparable && !self.options.force_render;
            if is_reusable && at + 1 == stored.len() && helm::status(&secret) == "deployed" {
                (job.revision, attempt.reused) = (helm::revision(&secret), Some(output));
            }
        }
        Ok(())
    }

    /// One that another Component declares, or another tool manages, is left to that.
    async fn crds(
        &self,
        context: &Context,
        record: &Record,
        job: &RenderJob,
    ) -> Result<Vec<Object>, Progress> {
        let (renderer, ..) = self.parts(record)?;
        let policy = if job.is_upgrade {
            job.chart.upgrade.crds
        } else {
            job.chart.install.crds
        };
        let mut crds = match policy {
            CrdPolicy::Skip => Vec::new(),
            _ => renderer.crds(job).await?,
        };
        // Such a run can neither read nor write a CRD, so it leaves those that are installed alone.
        if context.target.confinement().is_some() {
            let catalog = context.target.catalog().await?;
            crds.retain(|it| {
                kinds::defined_by(it).is_none_or(|it| catalog.preferred(&it.0).is_none())
            });
            return Ok(crds);
        }
        if crds.is_empty() {
            return Ok(crds);
        }
        let owners = context.store.owners().await?;
        let live = context
            .target
            .list(&Query::all(&Resource::built_in(kinds::CRD)).metadata())
            .await?;
        let is_of_another_tool = |it: &&Object| {
            it.label(COMPONENT_LABEL).is_none() && other_owner(it).is_some() && !self.options.adopt
        };
        let others: HashSet<&str> = live
            .iter()
            .filter(is_of_another_tool)
            .map(Object::name)
            .collect();
        let mut claims = self.claims.lock();
        crds.retain(|crd| {
            let id = crd.id();
            let keeps_it =
                |name: &String| self.declared.contains_key(name) || !claims.yielding.contains(name);
            let is_declared = owners
                .declarers_of(&id)
                .any(|it| it.name != record.name() && keeps_it(&it.name));
            !others.contains(crd.name()) && !is_declared && claims.claim_one(record.name(), id)
        });
        for crd in crds.iter_mut().filter(|_| policy == CrdPolicy::Create) {
            crd.set_annotation("windlass.dev/ssa", "IfNotPresent");
        }
        Ok(crds)
    }

    /// Renders the chart, and gives the record with the new revision. Nothing is stored.
    pub(super) async fn finish(
        &self,
        context: &Context,
        record: &Record,
        attempt: &Attempt,
    ) -> Result<Record, Progress> {
        let (renderer, declared, target) = self.parts(record)?;
        let (mut job, mut action) = (attempt.inputs.job.clone(), attempt.action);
        let mut output = match &attempt.reused {
            Some(output) => output.clone(),
            None => renderer.render(&job).await?,
        };
        if record
            .spec
            .release
            .as_ref()
            .is_some_and(|it| it.current.is_none())
            && !attempt.adopts
        {
            self.check_namespaces(&output)?;
            let known = output
                .objects
                .iter()
                .filter(|it| self.unreleased.contains(&it.id()));
            if known.count() * 2 > output.objects.len() {
                (job.is_upgrade, job.revision, action) =
                    (true, job.revision.max(2), ReleaseAction::Upgrade);
                output = renderer.render(&job).await?;
            }
        }
        self.check_takeover_losses(attempt, &output)?;
        let had = Vec::from_iter(
            record
                .objects()
                .iter()
                .filter(|it| !it.is(&kinds::CRD))
                .map(Object::id),
        );
        if output.objects.is_empty() && !had.is_empty() {
            let message = format!(
                "its chart gives no object, and it has {}; to remove them, drop the release from the files",
                some_of(had, 10)
            );
            return Err(Progress::failed(Reason::RenderFailed, message));
        }
        (output.warnings.iter())
            .for_each(|it| context.reporter.warn(format!("{}: {it}", record.name())));
        let mut render = self.as_render(attempt, &job, output);
        keep_crds(&record.spec, &mut render, false);
        self.claims
            .lock()
            .claim(record.name(), &record.spec, &mut render)?;
        let mut next = record.clone();
        next.spec
            .inventory
            .splice(..0, attempt.installed.iter().cloned());
        let earlier = record
            .spec
            .release
            .as_ref()
            .filter(|_| action == ReleaseAction::Upgrade);
        let previous = match record.is_deployed() {
            true => earlier.and(record.stored.spec.payload.clone()),
            false => earlier.and_then(|it| it.previous.clone()),
        };
        let rolls_back =
            target.policy.rollback_between_retries || target.policy.rollback_last_failure;
        next.spec.release = Some(Release {
            previous: previous.filter(|_| rolls_back),
            ..target.clone()
        });
        put_render(
            &mut next,
            render,
            Some((job.revision, action, attempt.adopts)),
        );
        settle_timing(&mut next.spec, &declared.chart, Some(&declared.spec));
        Ok(next)
    }

    /// No record has the objects that Helm installed, so the rule against dropping most of a blueprint cannot see them.
    fn check_takeover_losses(
        &self,
        attempt: &Attempt,
        output: &RenderOutput,
    ) -> Result<(), Progress> {
        let installed = BTreeSet::from_iter(attempt.installed.iter().map(|it| it.id.clone()));
        let dropped = &installed - &output.objects.iter().map(Object::id).collect();
        if self.options.prune || !prune_refusal::is_most(dropped.len(), installed.len()) {
            return Ok(());
        }
        let message = format!(
            "its chart and values give up {} of the {} objects that Helm installed: {}; pass the values that it has, or --prune to go ahead",
            dropped.len(),
            installed.len(),
            some_of(&dropped, 10)
        );
        Err(Progress::failed(Reason::RenderFailed, message))
    }

    /// Refuses to make an object again that a component without a release had in another namespace.
    fn check_namespaces(&self, output: &RenderOutput) -> Result<(), Progress> {
        let ids = HashSet::<_>::from_iter(output.objects.iter().map(Object::id));
        let new = ids.iter().filter(|it| !self.unreleased.contains(it));
        let new = HashSet::<_>::from_iter(new.map(|it| (&it.kind, &it.name)));
        let left = (self.unreleased.iter())
            .filter(|it| !ids.contains(it) && new.contains(&(&it.kind, &it.name)));
        let left = BTreeSet::from_iter(left);
        if left.is_empty() || self.options.prune {
            return Ok(());
        }
        let message = format!(
            "its chart would make {} again in another namespace, without their data; give the release the namespace that they are in, or run `up --prune` to move them",
            some_of(left, 5)
        );
        Err(Progress::failed(Reason::RenderFailed, message))
    }

    fn as_render(&self, attempt: &Attempt, job: &RenderJob, mut output: RenderOutput) -> Render {
        let templated = HashSet::<_>::from_iter(output.objects.iter().map(Object::id));
        let crds = Vec::from_iter(
            attempt
                .crds
                .iter()
                .filter(|it| !templated.contains(&it.id()))
                .cloned(),
        );
        let all = || {
            output
                .objects
                .iter()
                .chain(output.hooks.iter().map(|it| &it.object))
        };
        let (public, given) = (PublicWords::of(all()), as_secret(&attempt.inputs.secrets));
        let mut secret_values =
            BTreeSet::from_iter(all().chain([&given]).flat_map(|it| public.secrets_of(it)));
        // Charts put a password in a URL with `urlquery`.
        let in_urls = Vec::from_iter(secret_values.iter().map(|it| {
            let encoded = String::from_iter(form_urlencoded::byte_serialize(it.as_bytes()));
            encoded.replace('*', "%2A").replace("%7E", "~")
        }));
        let in_urls = SecretValues::from_iter(in_urls);
        secret_values.extend(all().flat_map(|it| in_urls.found_in(it)).map(str::to_owned));
        secret_values.extend(
            all()
                .flat_map(|it| self.secret_index.found_in(it))
                .map(str::to_owned),
        );
        let fetched = job.chart.fetched.clone().unwrap_or_default();
        let rendered = Rendered {
            key: attempt.inputs.key.clone(),
            chart: format!("{}-{}", fetched.name, fetched.version),
            chart_digest: fetched.digest,
            crds: crds.iter().map(|it| it.name().to_owned()).collect(),
            document: output.document.to_string(),
            is_sensitive: output.calls_lookup || !attempt.inputs.secrets.is_empty(),
            has_version_suffix: job.has_version_suffix,
            hooks: output.hooks,
        };
        output.objects.extend(crds);
        Render {
            objects: output.objects,
            rendered,
            secret_values,
        }
    }
}
