//! Finds which of its two possible Secrets holds the state of a component whose id ends in a number.

use super::Run;
use crate::{Cause, StateLocation, secret_suffix, state::State};

impl Run<'_> {
    /// Chooses the component's `secret_suffix` for this run. A state stays under the suffix that it has, and a new
    /// one gets the suffix that every program accepts.
    pub(super) async fn choose_suffix(&self, index: usize) -> Result<(), Cause> {
        let backend = &self.terraform.workspace.backend;
        let Some(numbered) = backend.numbered_suffix(self.terraform.id(index)) else {
            return Ok(());
        };
        if self.suffixes.lock().contains_key(&index) {
            return Ok(());
        }
        let chosen = self.find_suffix(index, numbered).await;
        if chosen.is_err() {
            // The backend may be created later in this run, and is asked again then.
            self.suffixes.lock().remove(&index);
        }
        chosen.map(|it| self.use_suffix(index, it))
    }

    async fn find_suffix(&self, index: usize, numbered: String) -> Result<String, Cause> {
        let portable = secret_suffix::portable(&numbered);
        let data_dir = &self.layout(index).data_dir;
        // The cluster is asked before Terraform, which either refuses to look or leaves an empty Secret behind.
        if self.has_state(index, &portable).await?
            || (self.terraform)
                .lacks_secret(&numbered, data_dir, self.callbacks)
                .await?
        {
            return Ok(portable);
        }
        match self.has_state(index, &numbered).await {
            Ok(true) => Ok(numbered),
            Ok(false) => Ok(portable),
            Err(Cause::Program { message, .. }) if secret_suffix::is_refusal(&message) => {
                Err(Cause::UnreadableState(format!(
                    "it may be under the secret_suffix {numbered}, which this version of Terraform cannot use; \
                     set terraform.driver to opentofu, or move the state to the secret_suffix {portable}; \
                     if there is no such Secret, name the backend's cluster with --kubeconfig"
                )))
            }
            Err(cause) => Err(cause),
        }
    }

    async fn has_state(&self, index: usize, suffix: &str) -> Result<bool, Cause> {
        self.use_suffix(index, suffix.to_owned());
        self.prepare(index, StateLocation::Remote).await?;
        let state = self.pull_prepared(index).await?;
        Ok(state.as_ref().is_some_and(State::has_been_used))
    }

    fn use_suffix(&self, index: usize, suffix: String) {
        let before = self.suffixes.lock().insert(index, suffix.clone());
        if before != Some(suffix) {
            // The next command needs a new `init`.
            self.prepared.lock().insert(index, None);
        }
    }
}
