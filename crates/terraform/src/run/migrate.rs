//! Moves state between local files and the backend. After a kill at any point, `locate` can still tell which copy
//! is current.

use std::fs;

use futures::FutureExt;

use super::{Aborted, Run, commands::Invocation};
use crate::{Cause, StateLocation, Step, files, state::State};

impl Run<'_> {
    /// Moves the states of `members` to local files. The backend component's state moves last.
    pub(super) async fn move_to_local(&self, members: &[usize]) -> Result<(), Aborted> {
        let (backend_component, others) = self.split_backend_component(members);
        for group in [others, backend_component] {
            self.for_all(&group, &|it| self.download(it).boxed())
                .await?;
        }
        self.moved_to_local.lock().extend(members);
        Ok(())
    }

    /// Moves the states of `members` to the backend. The local files are removed only once the backend holds them
    /// all, and the backend component's file is removed first.
    pub(super) async fn move_to_backend(&self, members: &[usize]) -> Result<(), Aborted> {
        let uploaded = self.for_all(members, &|it| self.upload(it).boxed()).await?;
        let (backend_component, others) = self.split_backend_component(members);
        for index in backend_component.into_iter().chain(others) {
            if let Some(Some(current)) = uploaded.get(&index)
                && let Err(cause) = self.remove_local_state(index, current)
            {
                self.record_error(index, cause);
                return Err(Aborted);
            }
        }
        Ok(())
    }

    /// If there is a local state file, brings the backend up to date and returns the current state.
    pub(super) async fn upload(&self, index: usize) -> Result<Option<State>, Cause> {
        if !files::exists(&self.layout(index).state_file)? {
            return Ok(None);
        }
        let remote = self.read(index, StateLocation::Remote).await?;
        let found = self.choose_current(index, remote).await?;
        if found.location == StateLocation::Local {
            self.push(index, StateLocation::Remote, &found.state)
                .await?;
        }
        Ok(Some(found.state))
    }

    async fn download(&self, index: usize) -> Result<(), Cause> {
        let found = self.locate(index).await?;
        if found.location == StateLocation::Local {
            return Ok(());
        }
        self.remove_local_state(index, &found.state)?;
        if found.state.is_blank() {
            return Ok(());
        }
        let revision_file = self.layout(index).copied_revision_file();
        files::write(&revision_file, &found.state.revision())?;
        self.push(index, StateLocation::Local, &found.state).await
    }

    async fn push(&self, index: usize, to: StateLocation, state: &State) -> Result<(), Cause> {
        self.init(index, to).await?;
        let invocation = Invocation {
            arguments: vec!["-".to_owned()],
            input: state.text.clone(),
            ..Invocation::default()
        };
        self.call(index, Step::MoveState(to), &invocation).await?;
        let copy = self.read(index, to).await?.unwrap_or_default();
        copy.has_content_of(state)
            .then_some(())
            .ok_or(Cause::BadCopy)
    }

    /// Removes the local state file. If its content differs from `current`, it is renamed instead.
    pub(super) fn remove_local_state(&self, index: usize, current: &State) -> Result<(), Cause> {
        let layout = self.layout(index);
        let file = &layout.state_file;
        if State::read(file)?.is_some_and(|it| !it.is_blank() && !it.has_content_of(current)) {
            fs::rename(file, files::with_suffix(file, ".superseded")).map_err(Cause::at(file))?;
        }
        files::remove(file)?;
        files::remove(&files::with_suffix(file, ".backup"))?;
        files::remove(&layout.copied_revision_file())
    }

    fn split_backend_component(&self, members: &[usize]) -> (Vec<usize>, Vec<usize>) {
        let is_backend = |it: &&usize| Some(**it) == self.terraform.backend_component;
        members.iter().partition(is_backend)
    }
}
