//! Judges a teardown before anything is written.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use tokio::time::Instant;
use windlass_engine::{deletion::Readers, kinds, watch::Observer};

use super::{DownOptions, order::TeardownOrder, preview::HOOK_RUNS, subject::Subject};
use crate::{
    Result,
    api::HookState,
    clear::{Fates, Going, Policy},
    context::Context,
    event::{Direction, Plan, PlannedComponent, Remark},
    flux::Needed,
    policy,
    preview::{
        ComponentPreview, Fate, Preview, Verb,
        removals::{self, Doomed},
    },
    store::{Claims, Record},
};

pub(super) struct Prepared {
    pub plan: Plan,
    pub fates: Arc<Fates>,
    pub claims: Claims,
    pub doomed: Doomed,
    /// The components that have a hook to run, or to remove.
    pub hooks: HashSet<String>,
    pub hooks_after: HashMap<String, Vec<String>>,
    pub deletes_after: HashMap<String, Vec<String>>,
}

impl Prepared {
    /// It rests on no list or discovery from before `since`.
    pub async fn new(
        context: &Context,
        observer: &Observer,
        subject: &Subject,
        claims: Claims,
        of_flux: Needed,
        options: DownOptions,
        since: Instant,
    ) -> Result<Self> {
        let departure = subject.departure(&claims);
        departure.check_dependents()?;
        let (mut going, look) = departure.look_since(context, observer, since).await?;
        if subject.is_blueprint {
            departure.check_rivals(&going)?;
        }
        let hooks = if options.skip_hooks {
            HashSet::new()
        } else {
            departure.hooks_due(&going)
        };
        let is_pending = |it: &Record| {
            hooks.contains(it.name()) && it.status.deletion.hook != Some(HookState::Completed)
        };
        let records = Vec::from_iter(subject.present().chain(&subject.absent));
        let by_flux = going.iter().flat_map(|one| {
            let name = one.record.name();
            one.applied_by_flux().map(move |it| (name, it.as_ref()))
        });
        let order = TeardownOrder::of(&records, &Vec::from_iter(by_flux), &context.reporter);
        let cleanups = subject
            .going
            .iter()
            .filter(|it| !it.spec.is_destroy_only() && is_pending(it));
        let needed = order.needed_by(
            cleanups.map(Record::name).collect(),
            records.iter().map(|it| it.name()),
        );
        for one in &mut going {
            one.frees_load_balancers = !needed.contains(one.record.name());
        }
        let look = look.sparing(of_flux);
        let fates = Fates::judge(&going, &claims, options.policy(), look);
        let [only_hooks, others] = [true, false].map(|wanted| {
            let records = subject
                .going
                .iter()
                .filter(|it| it.spec.is_destroy_only() == wanted);
            HashSet::from_iter(records.map(Record::name))
        });
        let mut sequence = order.upwards(only_hooks.iter().copied());
        sequence.extend(order.upwards(others.iter().copied()).into_iter().rev());
        let mut deletes_after = order.dependents_among(&only_hooks);
        deletes_after.extend(order.dependents_among(&others));
        Ok(Self {
            plan: plan(
                subject,
                &fates,
                components(&sequence, &going, is_pending),
                is_pending,
            ),
            hooks: hooks.iter().map(|name| (*name).to_owned()).collect(),
            hooks_after: order.dependencies_among(&only_hooks),
            doomed: removals::doomed(&going, &fates),
            fates: Arc::new(fates),
            deletes_after,
            claims,
        })
    }
}

impl Prepared {
    pub fn preview(self) -> Preview {
        let plan = self.plan;
        let going = plan.components.iter().map(|it| ComponentPreview {
            changes: removals::changes(&self.doomed, &it.component, Verb::Delete),
            ..ComponentPreview::new(
                &it.component,
                Fate::Removed,
                it.hook.then(|| HOOK_RUNS.to_owned()),
            )
        });
        let staying = plan
            .staying
            .iter()
            .map(|it| ComponentPreview::new(it, Fate::Kept, Some(STAYS.to_owned())));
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

impl Plan {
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

impl DownOptions {
    fn policy(self) -> Policy {
        Policy {
            delete_adopted: self.delete_adopted,
            delete_volumes: self.delete_volumes,
            take_foreign: true,
            readers: Readers::Terminating,
        }
    }
}

fn components(
    sequence: &[&str],
    going: &[Going<'_>],
    runs_hook: impl Fn(&Record) -> bool,
) -> Vec<PlannedComponent> {
    let by_name: HashMap<&str, _> = going.iter().map(|it| (it.record.name(), it)).collect();
    let planned = |going: &&Going<'_>| PlannedComponent {
        component: going.record.name().to_owned(),
        objects: going.live.len(),
        hook: runs_hook(going.record),
    };
    sequence
        .iter()
        .filter_map(|name| by_name.get(name))
        .map(planned)
        .collect()
}

fn plan(
    subject: &Subject,
    fates: &Fates,
    mut components: Vec<PlannedComponent>,
    runs_hook: impl Fn(&Record) -> bool,
) -> Plan {
    let orphans = subject.orphans.iter().map(|it| it.name().to_owned());
    components.extend(orphans.map(|component| PlannedComponent {
        component,
        objects: 0,
        hook: false,
    }));
    let hooks = subject
        .going
        .iter()
        .filter(|it| runs_hook(it))
        .flat_map(Record::hook);
    let made = hooks.filter(|it| it.is(&kinds::CLAIM) && !policy::is_protected(it));
    let made = made.map(|it| {
        Remark::new(
            it.id(),
            "a hook makes it, and it goes with the hook unless it has prune: disabled",
        )
    });
    Plan {
        blueprint: subject.name.clone(),
        components,
        staying: subject
            .staying
            .iter()
            .map(|it| it.name().to_owned())
            .collect(),
        volumes: fates.volumes.iter().cloned().chain(made).collect(),
        external: fates.external.clone(),
        foreign: fates.foreign.clone(),
        kept: fates.kept().collect(),
        blind_spots: fates.survey.blind_spots.clone(),
    }
}
