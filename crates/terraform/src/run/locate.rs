//! Finds a component's current state, without changing it.

use std::{collections::BTreeMap, path::PathBuf};

use futures::FutureExt;

use super::{Aborted, Run};
use crate::{
    BackendKind, Cause, Outputs, StateLocation, environment, files, layout::LastBackend,
    state::State, state_location,
};

/// A component's current state, and its location.
pub struct CurrentState {
    pub location: StateLocation,
    /// Blank if there is none yet.
    pub state: State,
}

/// The current state of each component, by index.
pub type CurrentStates = BTreeMap<usize, CurrentState>;

impl Run<'_> {
    pub(super) async fn locate_all(&self, members: &[usize]) -> Result<CurrentStates, Aborted> {
        self.for_all(members, &|index| self.locate(index).boxed())
            .await
    }

    pub fn outputs_of(&self, states: &CurrentStates) -> Outputs {
        let entry =
            |(index, it): (&usize, &CurrentState)| (self.id(*index), it.state.outputs.clone());
        states.iter().map(entry).collect()
    }

    pub(super) async fn locate(&self, index: usize) -> Result<CurrentState, Cause> {
        let kind = self.terraform.workspace.backend.kind;
        if kind.is_remote()
            && let Some(remote) = self.read_if_backend_exists(index).await?
        {
            return self.choose_current(index, remote).await;
        }
        let location = match kind {
            BackendKind::None => StateLocation::Remote,
            _ => StateLocation::Local,
        };
        let state = self.read(index, location).await?;
        if kind == BackendKind::Local && state.is_none() {
            self.expect_never_remote(index)?;
        }
        let state = state.unwrap_or_default();
        Ok(CurrentState { location, state })
    }

    /// Chooses between what the backend holds and the local file.
    pub(super) async fn choose_current(
        &self,
        index: usize,
        remote: Option<State>,
    ) -> Result<CurrentState, Cause> {
        let layout = self.layout(index);
        let local = self.read(index, StateLocation::Local).await?;
        let copied = files::read(&layout.copied_revision_file())?;
        let copied = copied.as_deref().map(String::from_utf8_lossy);
        let location = state_location::current(local.as_ref(), copied.as_deref(), remote.as_ref())
            .ok_or_else(|| Cause::TwoStates(layout.state_file.clone()))?;
        let state = match location {
            StateLocation::Local => local,
            StateLocation::Remote => remote,
        };
        let state = state.unwrap_or_default();
        Ok(CurrentState { location, state })
    }

    pub(super) async fn read(
        &self,
        index: usize,
        location: StateLocation,
    ) -> Result<Option<State>, Cause> {
        let state = match location {
            // Reading the file directly avoids an `init` and its downloads.
            StateLocation::Local => match State::read(&self.layout(index).state_file)? {
                Some(state) if state.is_encrypted() => self.pull(index, location).await?,
                plain => plain,
            },
            StateLocation::Remote => self.pull(index, location).await?,
        };
        let outputs = state.iter().flat_map(|it| it.outputs.values());
        for output in outputs.filter(|it| it.sensitive) {
            self.secrets.lock().add(&output.value);
        }
        Ok(state)
    }

    /// The state in the backend. The outer `None` means that the backend is not created yet, or is being destroyed.
    async fn read_if_backend_exists(&self, index: usize) -> Result<Option<Option<State>>, Cause> {
        let (terraform, workspace) = (self.terraform, &self.terraform.workspace);
        let Some(backend_component) = terraform.backend_component else {
            return self.read(index, StateLocation::Remote).await.map(Some);
        };
        // The backend component's state is the last to move to this machine and the first to leave it. So while it
        // is local, no other state exists only in the backend.
        let local = State::read(&self.layout(backend_component).state_file)?;
        let is_all_local = local.is_some();
        // S3 says so when a bucket is gone. A cluster or an account just stops answering.
        let may_be_silent = workspace.backend.kind != BackendKind::S3;
        let may_fail = local.is_some_and(|it| it.has_resources() || may_be_silent);
        let kubeconfig = environment::lookup(&terraform.environment, "KUBE_CONFIG_PATH");
        let kubeconfig = PathBuf::from(kubeconfig.unwrap_or_default());
        let backend = &workspace.backend;
        if backend.is_addressed(&workspace.context_dir(), &kubeconfig)? {
            match self.read(index, StateLocation::Remote).await {
                Err(Cause::Program { message, .. })
                    if may_fail || backend.kind.is_not_found_error(&message) => {}
                result => return result.map(Some),
            }
        }
        if !is_all_local {
            self.expect_never_remote(backend_component)?;
        }
        Ok(None)
    }

    /// Fails if the component last used a remote backend, because a missing local file then does not mean that it
    /// has no state.
    fn expect_never_remote(&self, index: usize) -> Result<(), Cause> {
        let layout = self.layout(index);
        match LastBackend::read(&layout.data_dir)? {
            None => Ok(()),
            Some(LastBackend { kind, .. }) => Err(Cause::UnreadableState(format!(
                "it was last in the {kind} backend, which is gone or no longer configured; \
                 restore that, or remove {} to start from nothing",
                layout.data_dir.display()
            ))),
        }
    }
}
