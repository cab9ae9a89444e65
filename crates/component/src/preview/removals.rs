//! What pruning and teardowns would delete, keep and take along.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use windlass_engine::{
    Object, kinds,
    order::{companion, deletion_ranks},
};

use super::{
    Change, Preview, Verb,
    prospects::{Prospect, Prospects},
};
use crate::{
    clear::{Fates, Going, Look, Policy},
    event::Remark,
    store::Claims,
};

/// What one judgement of a run is about.
pub(crate) struct Removal<'a> {
    pub going: Vec<Going<'a>>,
    pub look: Look,
    pub claims: &'a Claims,
}

/// By component, the live objects that go, in order.
pub(crate) type Doomed = HashMap<String, Vec<Arc<Object>>>;

pub(crate) fn doomed(going: &[Going<'_>], fates: &Fates) -> Doomed {
    let of = |one: &Going<'_>| {
        let live = Vec::from_iter(one.live.iter().filter(|it| fates.is_doomed(it)));
        let ranks = deletion_ranks(&Vec::from_iter(live.iter().map(|it| it.as_ref())));
        let mut ranked = Vec::from_iter(ranks.into_iter().zip(live));
        ranked.sort_by_key(|(rank, it)| (*rank, it.id()));
        (
            one.record.name().to_owned(),
            ranked.into_iter().map(|it| it.1.clone()).collect(),
        )
    };
    going.iter().map(of).collect()
}

/// Judges each as a run would: a Namespace or CRD once the others have deleted what they have in it.
pub(crate) fn judge(removals: Vec<Removal<'_>>, policy: Policy, preview: &mut Preview) -> Doomed {
    let judge = |one: &Removal<'_>, look| Fates::judge(&one.going, one.claims, policy, look);
    let alone = Vec::from_iter(removals.iter().map(|it| judge(it, it.look.clone())));
    let mut all = Doomed::new();
    for (one, own) in removals.iter().zip(&alone) {
        let is_gone =
            |it: &Object| !own.is_doomed(it) && alone.iter().any(|other| other.is_doomed(it));
        let mut live = one.going.iter().flat_map(|it| &it.live);
        let later = live
            .any(|it| kinds::is_container(&it.kind()))
            .then(|| judge(one, one.look.without(is_gone)));
        let fates = later.as_ref().unwrap_or(own);
        // What has moved is told with the component that gets it.
        let stays = |it: &Remark| {
            one.claims
                .declarers_of(&it.object.0)
                .all(|it| fates.going.contains(&it.name))
        };
        preview.kept.extend(fates.kept().filter(stays));
        preview.volumes.extend_from_slice(&fates.volumes);
        preview.external.extend_from_slice(&fates.external);
        preview.foreign.extend_from_slice(&fates.foreign);
        preview
            .blind_spots
            .extend_from_slice(&fates.survey.blind_spots);
        all.extend(doomed(&one.going, fates));
    }
    let mut seen = HashSet::new();
    preview.blind_spots.retain(|it| seen.insert(it.clone()));
    all
}

/// Pods lose what a companion gave them.
pub(crate) fn note_companions(doomed: &Doomed, prospects: &Prospects) {
    for live in doomed
        .values()
        .flatten()
        .filter(|it| companion::is_companion(it))
    {
        let before = Some(live.clone());
        prospects.note(
            live.id(),
            Prospect::Known {
                before,
                after: None,
            },
        );
    }
}

pub(crate) fn changes(doomed: &Doomed, component: &str, action: Verb) -> Vec<Change> {
    let change = |live: &Arc<Object>| Change {
        reason: live
            .is_terminating()
            .then(|| "its deletion has begun".to_owned()),
        ..Change::new(action, live.id())
    };
    doomed
        .get(component)
        .into_iter()
        .flatten()
        .map(change)
        .collect()
}
