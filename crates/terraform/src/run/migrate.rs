//! Moves state between local files and the backend. A kill at any point leaves a copy that
//! `locate` knows for the current one.

use std::fs;

use futures::FutureExt;

use super::{Halt, Run, commands::Call};
use crate::{Cause, Place, Step, files, state::State};

impl Run<'_> {
    /// Makes local files the current state of `members`, the holder's last.
    pub(super) async fn bring_home(&self, members: &[usize]) -> Result<(), Halt> {
        let (holder, others) = self.holder_and_others(members);
        for group in [others, holder] {
            self.for_all(&group, &|it| self.download(it).boxed())
                .await?;
        }
        self.brought_home.lock().extend(members);
        Ok(())
    }

    /// Makes the backend hold the state of `members`. The local files go only once it holds them
    /// all, the holder's first.
    pub(super) async fn hand_over(&self, members: &[usize]) -> Result<(), Halt> {
        let uploaded = self.for_all(members, &|it| self.upload(it).boxed()).await?;
        let (holder, others) = self.holder_and_others(members);
        for index in holder.into_iter().chain(others) {
            if let Some(Some(current)) = uploaded.get(&index)
                && let Err(cause) = self.retire(index, current)
            {
                self.note(index, cause);
                return Err(Halt);
            }
        }
        Ok(())
    }

    /// If there is a local file, sees to it that the backend is current, and gives its state.
    pub(super) async fn upload(&self, index: usize) -> Result<Option<State>, Cause> {
        if !files::exists(&self.layout(index).state_file)? {
            return Ok(None);
        }
        let remote = self.read(index, Place::Remote).await?;
        let found = self.weigh(index, remote).await?;
        if found.place == Place::Local {
            self.push(index, Place::Remote, &found.state).await?;
        }
        Ok(Some(found.state))
    }

    async fn download(&self, index: usize) -> Result<(), Cause> {
        let found = self.locate(index).await?;
        if found.place == Place::Local {
            return Ok(());
        }
        self.retire(index, &found.state)?;
        if found.state.is_blank() {
            return Ok(());
        }
        files::write(&self.layout(index).copy_note(), &found.state.revision())?;
        self.push(index, Place::Local, &found.state).await
    }

    async fn push(&self, index: usize, to: Place, state: &State) -> Result<(), Cause> {
        self.init(index, to).await?;
        let call = Call {
            arguments: vec!["-".to_owned()],
            ..Call::default()
        };
        self.call(index, Step::MoveState(to), &call, &state.text)
            .await?;
        let copy = self.read(index, to).await?.unwrap_or_default();
        if copy.has_content_of(state) {
            Ok(())
        } else {
            Err(Cause::BadCopy)
        }
    }

    /// Takes the local file out of use. One that knows anything else than `current` is set aside.
    pub(super) fn retire(&self, index: usize, current: &State) -> Result<(), Cause> {
        let layout = self.layout(index);
        let file = &layout.state_file;
        if State::read(file)?.is_some_and(|it| !it.is_blank() && !it.has_content_of(current)) {
            fs::rename(file, files::with_suffix(file, ".superseded")).map_err(Cause::at(file))?;
        }
        files::remove(file)?;
        files::remove(&files::with_suffix(file, ".backup"))?;
        files::remove(&layout.copy_note())
    }

    fn holder_and_others(&self, members: &[usize]) -> (Vec<usize>, Vec<usize>) {
        let holder = self.terraform.holder;
        members.iter().partition(|it| Some(**it) == holder)
    }
}
