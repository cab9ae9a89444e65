//! Chooses the Kustomizations to build next, and gives each its files, its variables and its keys.

use std::mem::take;

use serde_json::json;
use windlass_blueprint::{
    Report,
    document::{Entry, SourceValues},
};
use windlass_engine::Object;

use super::Expansion;
use crate::{
    artifacts::inside,
    gaps::Obstacle,
    kustomization::{Kustomization, key_source, variable_source},
    roles::Reference,
    secrets::as_text,
    sources::Folder,
};

/// How the substitution words the error for a name that holds a variable of the cluster.
const OF_THE_CLUSTER: &str = "is known only in the cluster";
/// How a build words the error for a remote base that it did not get.
const UNFETCHED: &str = "cannot fetch ";

/// What a Kustomization reads and no build has declared so far. A later build may, so the least goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Lack {
    Nothing,
    /// Its keys or a login, which are often only in the cluster.
    Credentials,
    Variables,
}

impl Expansion<'_> {
    /// Empty once each one that is left names an unknown source.
    pub(super) fn next_level(&mut self) -> Vec<Kustomization> {
        let lacks = Vec::from_iter(self.pending.iter().map(|it| self.lack_of(it)));
        let Some(least) = lacks.iter().flatten().copied().min() else {
            return Vec::new();
        };
        let mut lacks = lacks.into_iter();
        let is_next = |_: &mut Kustomization| lacks.next() == Some(Some(least));
        self.pending.extract_if(.., is_next).collect()
    }

    fn lack_of(&self, kustomization: &Kustomization) -> Option<Lack> {
        let Kustomization { id, entry, source } = kustomization;
        let remotes = self.sources.remotes_of(source).ok()?;
        let is_missing = |it: Reference| !self.known.secrets.is_declared(&it.id);
        let variables = entry.post_build.substitute_from.iter();
        if variables
            .map(|it| variable_source(it, &id.namespace))
            .any(is_missing)
        {
            return Some(Lack::Variables);
        }
        let logins = remotes.iter().flat_map(|it| self.sources.secrets_of(it));
        let mut credentials = logins.chain([key_source(entry, &self.flags)]).flatten();
        let lacks_credentials = credentials.any(is_missing);
        Some(if lacks_credentials {
            Lack::Credentials
        } else {
            Lack::Nothing
        })
    }

    /// Reports those whose source was never found.
    pub(super) fn skip_pending(&mut self) {
        let is_whole = !self.gaps.has_any;
        for Kustomization { id, source, .. } in take(&mut self.pending) {
            let unknown = self.sources.remotes_of(&source).err().unwrap_or(&source);
            let mut obstacle = self.sources.unknown(unknown, &self.report);
            obstacle.is_mistake = is_whole;
            self.gaps.skip(&id, &obstacle, &mut self.report);
        }
    }

    pub(super) fn build_level(&mut self, level: Vec<Kustomization>) {
        self.fetch_for(level.iter().map(|it| &it.source));
        let mut jobs = Vec::new();
        for Kustomization { id, entry, source } in level {
            self.note_source(&entry.name, &source);
            let errors = self.report.error_count();
            let opened = self.sources.open(&source, &mut self.report);
            self.report.involve(errors, &[&entry.name]);
            match opened.and_then(|it| check_path(&entry, &it).map(|()| it)) {
                Ok(folder) => jobs.push((entry, folder)),
                Err(obstacle) => self.gaps.skip(&id, &obstacle, &mut self.report),
            }
        }
        self.build(jobs);
    }

    /// Notes the sources of a component, unless its files are the path's own.
    pub(super) fn note_source(&mut self, component: &str, source: &Reference) {
        let remotes = self.sources.remotes_of(source);
        let remotes = remotes.unwrap_or_else(|unknown| vec![unknown.id.clone()]);
        if !remotes.is_empty() {
            let names = Vec::from_iter(remotes.iter().map(|it| self.sources.describe(it)));
            (self.other_sources).insert(component.to_owned(), names.join(", "));
        }
    }

    pub(super) fn fetch_for<'r>(&mut self, sources: impl Iterator<Item = &'r Reference>) {
        let remotes = sources.filter_map(|it| self.sources.remotes_of(it).ok());
        let remotes = remotes.flatten().collect();
        let (secrets, report) = (&mut self.known.secrets, &mut self.report);
        (self.sources).fetch(remotes, secrets, self.options, self.fetch, report);
    }

    pub(super) fn build(&mut self, jobs: Vec<(Entry, Folder)>) {
        let (mut entries, folders): (Vec<Entry>, Vec<Folder>) = jobs.into_iter().unzip();
        for (entry, folder) in entries.iter_mut().zip(&folders) {
            entry.ignore.clone_from(&folder.ignore);
            self.read_variables(entry);
            self.read_keys(entry);
        }
        let jobs = entries.into_iter().zip(folders.iter().map(|it| &it.tree));
        let mut found = Report::default();
        let level = self.builder.build(jobs.collect(), &mut found);
        self.gaps.has_any |= found.error_count() > 0;
        if self.gaps.is_offline {
            found.demote(OF_THE_CLUSTER, "; the object is left out");
            found.demote(UNFETCHED, "; the build that needs it is left out");
        }
        self.report.absorb(found);
        for built in level {
            // It goes before the components that stand in for its failed children.
            let at = self.members.len();
            self.take_in(&built);
            self.members.insert(at, built);
        }
    }

    fn read_variables(&mut self, entry: &mut Entry) {
        let namespace = entry.namespace.as_deref().unwrap_or_default();
        let live = self.options.live.as_ref();
        for reference in &mut entry.post_build.substitute_from {
            let wanted = variable_source(reference, namespace);
            let data =
                (self.known.secrets).read(&wanted, reference.optional, live, &mut self.report);
            reference.values = data.map(as_text).map(SourceValues);
        }
    }

    /// The administrator's own keys stand in for a Secret that a new cluster lacks, but never for a team.
    fn read_keys(&mut self, entry: &mut Entry) {
        let live = self.options.live.as_ref();
        let wanted = key_source(entry, &self.flags).filter(|_| self.options.reads_vaults);
        let data =
            wanted.and_then(|it| self.known.secrets.read(&it, false, live, &mut self.report));
        let keys = data.map(as_text);
        if let (Some(decryption), Some(mut keys)) = (&mut entry.decryption, keys) {
            // Flux takes nothing else from the Secret of `--sops-age-secret`.
            keys.retain(|name, _| decryption.secret_name.is_some() || name.ends_with(".agekey"));
            decryption.key = Some(Object(
                json!({"apiVersion": "v1", "kind": "Secret", "stringData": keys}),
            ));
        }
    }
}

fn check_path(entry: &Entry, folder: &Folder) -> Result<(), Obstacle> {
    match inside(&entry.path) {
        Ok(path) if !folder.has_all_of(&path) => {
            let cause = "a path that is not within a folder of its source's sparseCheckout is not supported";
            Err(Obstacle::limit(entry.place("path"), cause.to_owned()))
        }
        _ => Ok(()),
    }
}
