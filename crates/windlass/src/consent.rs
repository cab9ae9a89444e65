//! Decides whether `up` applies a Terraform plan that destroys or replaces resources.

use std::sync::Arc;

use serde_json::json;
use tokio::sync::Mutex;
use windlass_terraform::{DestructivePlan, Observer};

use super::progress::Progress;
use crate::{
    output::{Answer, Message},
    prompt,
    session::Session,
};

/// Where the answer comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Consent {
    /// `--yes` was given.
    Given,
    /// The user is asked about each plan.
    Ask,
    /// There is nobody to ask.
    Withheld,
}

impl Consent {
    pub fn new(has_yes: bool) -> Self {
        match has_yes {
            true => Self::Given,
            false if prompt::has_terminal() => Self::Ask,
            false => Self::Withheld,
        }
    }

    pub(super) fn observer(self, session: &Session) -> Observer {
        let (progress, terminal) = (Progress::new(session), Arc::new(Mutex::new(())));
        progress.observer(session).asking(move |plan| {
            let (progress, terminal) = (progress.clone(), terminal.clone());
            async move {
                // Components run side by side, and an answer must be to one question.
                let _turn = terminal.lock().await;
                self.decide(plan, &progress).await
            }
        })
    }

    async fn decide(self, plan: DestructivePlan, progress: &Progress) -> bool {
        progress
            .output
            .send(Message::Aside(self.announcement(&plan)));
        if self != Self::Ask {
            return self == Self::Given;
        }
        let _pause = progress.pause();
        prompt::confirm(&progress.output, Message::TerraformQuestion(plan)).await
    }

    /// The question and the refusal list the resources themselves, so only `--yes` needs lines.
    fn announcement(self, plan: &DestructivePlan) -> Answer {
        let id = &plan.id;
        let text = format!("terraform {id} destroys or replaces, as --yes allows:\n{plan}");
        let lines = text.lines().filter(|_| self == Self::Given);
        let resources = plan.resources.iter();
        let resources =
            resources.map(|(action, address)| json!({"action": action, "address": address}));
        let record = json!({"component": id, "resources": Vec::from_iter(resources)});
        Answer::new(
            lines.map(str::to_owned).collect(),
            "terraformDestroys",
            &[record],
        )
    }
}
