//! Judges a teardown before anything is written.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use tokio::time::Instant;
use windlass_api::policy;
use windlass_engine::{kinds, watch::Observer};

use super::{DownOptions, scope::DownScope};
use crate::{
    Result,
    context::Context,
    delete::{self, Cause, DeletePlan, DeleteRequest, Policy},
    event::{Direction, PlannedComponent, Remark, TeardownPlan},
    plan::{ComponentEffect, ComponentPreview, Preview, Verb, removals},
    store::{OwnerIndex, Record},
};

/// A teardown that is planned, and has not begun.
pub(super) struct PreparedDown {
    /// What the user is shown.
    pub plan: TeardownPlan,
    pub deletes: DeletePlan,
}

impl PreparedDown {
    /// It rests on no list or discovery from before `since`.
    pub async fn new(
        context: &Context,
        observer: &Observer,
        scope: &mut DownScope,
        owners: OwnerIndex,
        options: DownOptions<'_>,
        since: Instant,
    ) -> Result<Self> {
        let others = scope.staying.iter().chain(&scope.orphans);
        let request = DeleteRequest {
            going: &mut scope.going,
            staying: others.chain(&scope.absent).collect(),
            is_blueprint: scope.is_blueprint,
            since,
            ..DeleteRequest::new(Cause::Down, options.policy(), Arc::new(owners))
        };
        let deletes = delete::plan(context, observer, request).await?;
        Ok(Self {
            plan: shown(scope, &deletes),
            deletes,
        })
    }

    pub fn preview(self) -> Preview {
        let Self { plan, deletes } = self;
        let going = plan
            .components
            .iter()
            .map(|it| removals::component(&deletes, &it.component, Verb::Delete));
        let kept =
            |it: &String| ComponentPreview::new(it, ComponentEffect::Kept, Some(STAYS.to_owned()));
        let staying = plan.staying.iter().map(kept);
        Preview {
            components: going.chain(staying).collect(),
            volumes: plan.volumes,
            external: plan.external,
            foreign: plan.foreign,
            kept: plan.kept,
            blind_spots: plan.blind_spots,
            ..Preview::empty(&plan.blueprint, Direction::Down)
        }
    }
}

impl TeardownPlan {
    /// Something that this deletes, and `confirmed` did not.
    pub(super) fn beyond(&self, confirmed: &Self) -> Option<String> {
        let lacking = |these: &[Remark], those: &[Remark]| {
            let known: BTreeSet<_> = those.iter().map(|it| &it.object).collect();
            let new = these.iter().find(|it| !known.contains(&it.object))?;
            Some(new.object.0.to_string())
        };
        let known = confirmed.components.iter();
        let known: HashMap<_, _> = known.map(|it| (&it.component, it.objects)).collect();
        let has_grown = |it: &&PlannedComponent| known.get(&it.component) < Some(&it.objects);
        let grown = self.components.iter().find(has_grown);
        (grown.map(|it| format!("more of {}", it.component)))
            .or_else(|| lacking(&self.volumes, &confirmed.volumes))
            .or_else(|| lacking(&self.external, &confirmed.external))
            .or_else(|| lacking(&self.foreign, &confirmed.foreign))
            .or_else(|| lacking(&confirmed.kept, &self.kept))
    }
}

pub(super) const STAYS: &str = "it has destroy: false";

impl DownOptions<'_> {
    fn policy(self) -> Policy {
        Policy {
            delete_adopted: self.delete_adopted,
            delete_volumes: self.delete_volumes,
            skip_hooks: self.skip_hooks,
            is_command: true,
            ..Policy::default()
        }
    }
}

fn shown(scope: &DownScope, deletes: &DeletePlan) -> TeardownPlan {
    let schedule = &deletes.schedule;
    let orphans = scope.orphans.iter().map(Record::name);
    let names = schedule.sequence.iter().map(String::as_str).chain(orphans);
    let components = names.map(|name| PlannedComponent {
        component: name.to_owned(),
        objects: deletes.live_of(name).len(),
        hook: schedule.pending_hooks.contains(name),
    });
    let hooks = (scope.going.iter()).filter(|it| schedule.pending_hooks.contains(it.name()));
    let made = (hooks.flat_map(Record::hook))
        .filter(|it| it.is(&kinds::CLAIM) && !policy::is_protected(it));
    let why = "a hook makes it, and it goes with the hook unless it has prune: disabled";
    let made = made.map(|it| Remark::new(it.id(), why));
    let losses = &deletes.losses;
    TeardownPlan {
        blueprint: scope.name.clone(),
        components: components.collect(),
        staying: Vec::from_iter(scope.staying.iter().map(|it| it.name().to_owned())),
        volumes: losses.volumes.iter().cloned().chain(made).collect(),
        external: losses.external.clone(),
        foreign: losses.foreign.clone(),
        kept: deletes.kept().collect(),
        blind_spots: deletes.blind_spots().to_vec(),
    }
}
