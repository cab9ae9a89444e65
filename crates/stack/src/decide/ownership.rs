//! Whose a stack is.

use super::Situation;
use crate::{
    api::{Basis, Claim},
    family::OWNED_BY,
    found::Found,
    requests::{ADOPT, RETRY},
};

/// The other Stacks that bear on this one, by name.
#[derive(Clone, Debug, Default)]
pub(crate) struct Neighbours {
    /// The one that the stack's tag names, or that has a better claim to a stack whose tag names none.
    pub owner: Option<String>,
    /// Those that read this one's outputs.
    pub consumers: Vec<String>,
}

/// The claim that this object has to a stack, or why it has none.
pub(super) fn judge(at: &Situation<'_>, found: &Found) -> Result<Claim, String> {
    let is_controlled = found.controller().is_some();
    let owner = found.tags.get(OWNED_BY).map_or("", String::as_str);
    let claim = |basis| Claim {
        basis,
        owner: Some(owner.to_owned()),
    };
    let earlier = (at.record.claim.as_ref()).filter(|_| at.record.stack_id == found.id);
    let is_inherited = earlier.is_some_and(|it| {
        it.basis == Basis::Inherited && it.owner.as_ref().is_none_or(|it| it == owner)
    });
    if is_controlled && owner == at.uid {
        // The tags of an update show before it is over, and a rollback takes them away again.
        let is_final = found.phase().is_stable();
        let until_final =
            earlier.filter(|it| !is_final && it.basis != Basis::Tagged && it.owner.is_some());
        return Ok(until_final.cloned().unwrap_or(claim(Basis::Tagged)));
    }
    if let Some(other) = &at.neighbours.owner {
        return Err(format!(
            "{} belongs to {other}; give this Stack a stackName of its own",
            found.id
        ));
    }
    match (is_controlled, owner) {
        (true, "") => Ok(claim(Basis::Tagged)),
        (true, _) if is_inherited => Ok(claim(Basis::Inherited)),
        _ => {
            let was_lost = earlier.is_some_and(|it| it.was_tagged_for(at.uid));
            let Some(remedy) = obstacle_to_adoption(at, was_lost) else {
                return Ok(claim(Basis::Adopting));
            };
            let whose = match is_controlled {
                true => "is tagged for a Stack that is not in this cluster",
                false => "is not tagged as any Stack's",
            };
            let otherwise = match at.spec.stack_name.is_empty() {
                true => "; for a new stack beside it, give this Stack a stackName",
                false => "",
            };
            Err(format!("{} {whose}; {remedy}{otherwise}", found.id))
        }
    }
}

/// An annotation that was left on must not take a stack back: two clusters would never stop.
fn obstacle_to_adoption(at: &Situation<'_>, was_lost: bool) -> Option<String> {
    let is_allowed = at.settings.allow_adopt.iter().any(|it| it == at.namespace);
    if !at.requests.adopt {
        Some(format!("to take it over, annotate this Stack {ADOPT}=true"))
    } else if !is_allowed {
        Some(format!(
            "adopting it needs {} in the operator's --allow-adopt",
            at.namespace
        ))
    } else if was_lost && !at.is_retry() {
        Some(format!(
            "it was taken from this Stack; to take it back, change the annotation {RETRY}"
        ))
    } else {
        None
    }
}

impl Claim {
    pub(super) fn was_tagged_for(&self, uid: &str) -> bool {
        self.basis == Basis::Tagged && self.owner.as_deref() == Some(uid)
    }
}
