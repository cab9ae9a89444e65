//! Turns the sources that Kustomizations name into folders, wherever in the repository they are declared.

mod folder;
mod remote;
mod signature;

use std::collections::HashMap;

use tempfile::TempDir;
use windlass_blueprint::{DeclaredObject, Options, Report, remote::Fetch, suggest};
use windlass_engine::{ObjectId, digest::sha256_hex};

pub use self::folder::Folder;
use self::signature::Verification;
use crate::{
    artifacts::{self, Generator},
    gaps::Obstacle,
    roles::{FLUX_SYSTEM, Reference, id_of, place_of},
    root::Root,
    secrets::{Secrets, is_masked},
};

/// How many ArtifactGenerators may lie between an artifact and its files. More are a cycle.
const MAX_DEPTH: usize = 4;

/// The sources that are known so far.
pub struct Sources<'a> {
    root: &'a Root<'a>,
    /// Each with whether a team declares it. Such a source never means the files on this machine.
    declared: HashMap<ObjectId, (DeclaredObject, bool)>,
    generators: Vec<Generator>,
    opened: HashMap<ObjectId, Result<Folder, Obstacle>>,
    staged: Vec<TempDir>,
    /// See [`Options::confined`].
    is_confined: bool,
}

impl<'a> Sources<'a> {
    pub fn new(root: &'a Root<'a>, is_confined: bool) -> Self {
        Self {
            root,
            declared: HashMap::new(),
            generators: Vec::new(),
            opened: HashMap::new(),
            staged: Vec::new(),
            is_confined,
        }
    }

    pub fn add(&mut self, source: &DeclaredObject, is_of_team: bool) {
        let entry = self.declared.entry(id_of(&source.object));
        entry.or_insert_with(|| (source.clone(), is_of_team));
    }

    pub fn add_generator(&mut self, declared: &DeclaredObject, report: &mut Report) {
        self.generators.extend(Generator::read(declared, report));
    }

    /// Whether it means the files on this machine.
    pub fn is_own(&self, id: &ObjectId) -> bool {
        match self.declared.get(id) {
            Some((_, true)) => false,
            found => (self.root.folder_for(id, found.map(|it| &it.0.object))).is_some(),
        }
    }

    /// The sources that must be fetched for this one. The error is a source that is not declared so far.
    pub fn remotes_of<'r>(&'r self, wanted: &'r Reference) -> Result<Vec<ObjectId>, &'r Reference> {
        let (mut level, mut remotes) = (vec![wanted], Vec::new());
        for _ in 0..=MAX_DEPTH {
            for one in std::mem::take(&mut level) {
                let generators = self.generators_of(&one.id);
                if generators.is_empty() && !self.is_own(&one.id) {
                    self.declared.get(&one.id).ok_or(one)?;
                    remotes.push(one.id.clone());
                }
                level.extend(generators.into_iter().flat_map(|it| it.sources.values()));
            }
        }
        Ok(remotes)
    }

    /// A source with the repository and the branch that it follows. A new tag or commit is routine, and does not show.
    pub fn describe(&self, id: &ObjectId) -> String {
        let Some((source, ..)) = self.declared.get(id) else {
            return id.to_string();
        };
        let line = ["/spec/url", "/spec/ref/branch"].map(|it| source.object.text(it));
        // The URL may hold a password.
        format!("{id} at {:.12}", sha256_hex(line.join(" ").as_bytes()))
    }

    /// The Secrets with which a source is fetched.
    pub fn secrets_of(&self, id: &ObjectId) -> [Option<Reference>; 3] {
        let source = self.declared.get(id);
        source
            .map(|it| remote::secrets_of(&it.0))
            .unwrap_or_default()
    }

    /// Why a source that nothing declares cannot be used.
    pub fn unknown(&self, wanted: &Reference, report: &Report) -> Obstacle {
        let id = &wanted.id;
        let mut others = Vec::from_iter(self.declared.keys().filter(|it| it.kind == id.kind));
        // A team must not learn the names of another's sources.
        others.retain(|it| {
            [id.namespace.as_str(), FLUX_SYSTEM].contains(&it.namespace.as_str())
                || id.namespace == FLUX_SYSTEM
        });
        others.sort();
        let hint = match others.iter().find(|it| it.name == id.name) {
            Some(other) => format!("; did you mean {other}?"),
            None => suggest::hint(&id.name, others.iter().map(|it| it.name.as_str()), report),
        };
        Obstacle::mistake(&wanted.place, format!("{id} is not in these files{hint}"))
    }

    /// Fetches these sources at once.
    pub fn fetch(
        &mut self,
        mut ids: Vec<ObjectId>,
        secrets: &mut Secrets,
        options: &Options,
        fetch: &Fetch<'_>,
        report: &mut Report,
    ) {
        ids.sort();
        ids.dedup();
        ids.retain(|it| !self.opened.contains_key(it));
        let (mut asked, mut requests) = (Vec::new(), Vec::new());
        for (source, is_of_team) in ids.iter().filter_map(|it| self.declared.get(it)) {
            let is_confined = self.is_confined || *is_of_team;
            let id = id_of(&source.object);
            let data = remote::secrets_of(source)
                .map(|it| secrets.read(&it?, false, options.live.as_ref(), report));
            let data = data.map(|it| it.filter(|data| !is_masked(data)));
            let request = remote::request(source, &data, is_confined, report);
            match request.and_then(|it| Ok((it, Verification::of(source, &data, is_confined)?))) {
                Ok((request, verification)) => {
                    requests.push((format!("{}/{}", id.namespace, id.name), request));
                    asked.push((id, source, verification));
                }
                Err(obstacle) => drop(self.opened.insert(id, Err(obstacle))),
            }
        }
        if requests.is_empty() {
            return;
        }
        for ((id, source, verification), fetched) in asked.into_iter().zip(fetch(&requests)) {
            if let (Some(verification), Ok(fetched)) = (verification, &fetched)
                && let Err(cause) = verification.check(&fetched.revision, options)
            {
                let place = place_of(source, &["spec", "verify"]);
                let obstacle =
                    Obstacle::limit(place, format!("verify of {id} has failed: {cause}"));
                self.opened.insert(id, Err(obstacle));
                continue;
            }
            let folder = fetched.map_err(|it| it.to_string());
            let folder =
                folder.and_then(|it| it.folder.canonicalize().map_err(|error| error.to_string()));
            let opened = match folder {
                Ok(folder) => Ok(Folder::new(
                    self.root.tree.for_remote(&folder),
                    Some(&source.object),
                )),
                Err(cause) => Err(Obstacle::limit(
                    &source.place,
                    format!("{id} cannot be fetched: {cause}"),
                )),
            };
            self.opened.insert(id, opened);
        }
    }

    /// The files of a source whose [`Self::remotes_of`] are fetched.
    pub fn open(&mut self, wanted: &Reference, report: &mut Report) -> Result<Folder, Obstacle> {
        let id = &wanted.id;
        if let Some(opened) = self.opened.get(id) {
            return opened.clone();
        }
        let cycle = Obstacle::mistake(
            &wanted.place,
            format!("{id} is made from itself, or through too many ArtifactGenerators"),
        );
        self.opened.insert(id.clone(), Err(cycle));
        let opened = match self.is_own(id) {
            true => self.open_own(wanted, report),
            false => self.generate(wanted, report),
        };
        self.opened.insert(id.clone(), opened.clone());
        opened
    }

    fn open_own(&self, wanted: &Reference, report: &mut Report) -> Result<Folder, Obstacle> {
        let declared = self.declared.get(&wanted.id).map(|it| &it.0);
        if let Some(source) = declared {
            remote::refuse(source, &["include"])?;
            // In a cluster, these files are a commit that nobody has looked at.
            match self.is_confined {
                true => remote::refuse(source, &["verify"])?,
                false => remote::warn_of(source, &["verify"], report),
            }
        }
        let object = declared.map(|it| &it.object);
        let folder = self.root.folder_for(&wanted.id, object);
        let folder = folder.ok_or_else(|| self.unknown(wanted, report))?;
        Ok(Folder::new(self.root.tree.for_remote(folder), object))
    }

    fn generate(&mut self, wanted: &Reference, report: &mut Report) -> Result<Folder, Obstacle> {
        let generators = Vec::from_iter(self.generators_of(&wanted.id).into_iter().cloned());
        for generator in generators {
            let mut folders = HashMap::new();
            for (alias, source) in &generator.sources {
                folders.insert(alias.as_str(), self.open(source, report)?);
            }
            if let Some(listing) = generator.listing(&wanted.id.name, &folders, report)? {
                let staged = artifacts::stage(&listing, &folders, self.root.tree);
                let (stage, tree) = staged.map_err(|it| Obstacle::mistake(&generator.place, it))?;
                self.staged.push(stage);
                return Ok(Folder::new(tree, None));
            }
        }
        Err(self.unknown(wanted, report))
    }

    fn generators_of(&self, id: &ObjectId) -> Vec<&Generator> {
        self.generators
            .iter()
            .filter(|it| it.may_make(id))
            .collect()
    }
}
