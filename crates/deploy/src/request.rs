//! The request for one `up`, `plan` or `down`, and the files that it names.

use std::path::PathBuf;

use windlass_api::{Arguments, Assignments, names};
use windlass_blueprint::Loaded;
use windlass_component::run::{DownOptions, Target, UpOptions};
use windlass_windsor::Context;

use crate::{Failure, Result};

/// The namespace where there is no kubeconfig to name one, and in the sandbox.
pub const DEFAULT_NAMESPACE: &str = "default";

/// The options that say which files to read, and how.
#[derive(Clone, Default)]
pub struct Files {
    /// Where they are, unless in the working folder.
    pub path: Option<PathBuf>,
    /// Replaces the blueprint's name.
    pub name: Option<String>,
    /// The namespace of objects that name none, unless it is the kubeconfig's.
    pub namespace: Option<String>,
    /// The context of a Windsor project, unless it is the current one.
    pub env: Option<String>,
    /// Flux applies the components' objects.
    pub via_flux: bool,
    /// Variables and values that beat every other source.
    pub set: Vec<(String, String)>,
    /// A variable that nothing supplies is empty, and no mistake.
    pub allow_unset: bool,
    /// The names that the last `up` had in `set`, and that are dropped on purpose.
    pub unset: Vec<String>,
    /// The fields above were completed from the blueprint's records.
    pub are_recorded: bool,
}

/// The options of one `up`, `down` or plan of either. Each field is the flag of that name.
#[derive(Clone, Default)]
pub struct Request {
    /// The files. Going down, a name alone will do.
    pub files: Files,
    /// Only these components, and no Terraform.
    pub only: Vec<String>,
    /// Take over what another tool or other files have made.
    pub adopt: bool,
    /// Also delete what was there before Windlass took it.
    pub delete_adopted: bool,
    /// Going up, remove the components and the data that are no longer declared.
    pub prune: bool,
    /// Going down, take this one Component in place of a blueprint.
    pub component: Option<String>,
    /// Going down, refuse unless this is the name of what goes.
    pub confirm: Option<String>,
    /// Going down, delete generated claims in namespaces that stay.
    pub delete_volumes: bool,
    /// Going down, run no hooks.
    pub skip_hooks: bool,
    /// Going down, destroy Terraform's resources whatever the cluster still holds.
    pub skip_cluster: bool,
}

impl Files {
    /// Whether the caller has said which files it means.
    pub(crate) fn are_given(&self) -> bool {
        self.path.is_some() || self.env.is_some()
    }

    /// The project's context that they are, if they are one.
    pub(crate) fn context(&self) -> Result<Option<Context>> {
        Ok(Context::find(&self.path(), self.env.as_deref())?)
    }

    /// The path that is read.
    pub fn path(&self) -> PathBuf {
        self.path.clone().unwrap_or_else(|| ".".into())
    }

    /// The flags, as a record holds them.
    pub(crate) fn flags(&self) -> Result<Arguments> {
        let mut set = Assignments::new();
        for (name, value) in &self.set {
            // A project's value replaces all that was set below it.
            set.retain(|it, _| !it.strip_prefix(name).is_some_and(|it| it.starts_with('.')));
            set.insert(name.clone(), value.clone());
        }
        if let Some(name) = self.unset.iter().find(|it| set.contains_key(*it)) {
            return Err(Failure::Usage(format!("{name} has both --set and --unset")));
        }
        Ok(Arguments {
            set,
            unset: self.unset.iter().cloned().collect(),
            allow_unset: self.allow_unset,
            namespace: self.namespace.clone(),
            are_recorded: self.are_recorded,
            ..Arguments::default()
        })
    }

    /// Goes on as if these had been the flags.
    pub(crate) fn replace_flags(&mut self, flags: Arguments) {
        self.set = flags.set.into_iter().collect();
        (self.allow_unset, self.namespace) = (flags.allow_unset, flags.namespace);
        self.are_recorded = flags.are_recorded;
    }

    pub(crate) fn namespace_or<'a>(&'a self, default: &'a str) -> &'a str {
        let default = Some(default).filter(|default| !default.is_empty());
        let namespace = self.namespace.as_deref().or(default);
        namespace.unwrap_or(DEFAULT_NAMESPACE)
    }
}

impl Request {
    /// Whether it is for the whole blueprint, with its Terraform components.
    pub(crate) fn is_whole(&self) -> bool {
        self.only.is_empty()
    }

    /// What a teardown takes if it goes by the records alone.
    pub(crate) fn recorded_target(&self) -> Option<Target> {
        let name = self.files.name.as_ref().filter(|_| !self.files.are_given());
        let blueprint = name.map(|it| Target::Blueprint(names::blueprint(it)));
        self.component.clone().map(Target::Component).or(blueprint)
    }

    /// Refuses a name in `only` that the files do not declare.
    pub(crate) fn check_only(&self, loaded: &Loaded) -> Result<()> {
        let blueprint = loaded.name();
        let is_declared = |name: &str| {
            let mut declared = loaded.components();
            declared.any(|it| it == name || names::record(blueprint, it) == name)
        };
        match self.only.iter().find(|it| !is_declared(it)) {
            Some(name) => Err(Failure::Usage(format!(
                "--only: {blueprint} has no component {name:?}; `windlass graph` lists them"
            ))),
            None => Ok(()),
        }
    }

    pub(crate) fn check_confirmation(&self, name: &str) -> Result<()> {
        match &self.confirm {
            Some(given) if given != name && names::blueprint(given) != name => Err(Failure::Usage(
                format!("--confirm names {given:?}, but this would take down {name:?}"),
            )),
            _ => Ok(()),
        }
    }

    pub(crate) fn up_options(&self, is_terraform_unchecked: bool) -> UpOptions {
        UpOptions {
            prune: self.prune,
            delete_adopted: self.delete_adopted,
            adopt: self.adopt,
            is_terraform_unchecked,
        }
    }

    /// `flags` count only if `target` has no files: those were checked before the files were rendered.
    pub(crate) fn down_options<'a>(
        &self,
        target: &Target,
        flags: &'a Arguments,
    ) -> DownOptions<'a> {
        DownOptions {
            adopt: self.adopt,
            delete_adopted: self.delete_adopted,
            delete_volumes: self.delete_volumes,
            skip_hooks: self.skip_hooks,
            flags: Some(flags).filter(|_| !matches!(target, Target::Files(_))),
        }
    }
}
