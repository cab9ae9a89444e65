//! Decides whether a stack in AWS belongs to this Stack.

use super::Facts;
use crate::{
    annotations::{ADOPT, RETRY},
    api::{Ownership, OwnershipBasis},
    api_group::OWNED_BY,
    aws_stack::AwsStack,
};

/// The names of the other Stacks that a decision about this one depends on.
#[derive(Clone, Debug, Default)]
pub(crate) struct RelatedStacks {
    /// The one that the stack's tag names, or that has the better right to a stack whose tag names none.
    pub owner: Option<String>,
    /// Those that read this one's outputs.
    pub consumers: Vec<String>,
}

/// The grounds on which this object owns a stack, or why it does not.
pub(super) fn determine(facts: &Facts<'_>, found: &AwsStack) -> Result<Ownership, String> {
    let is_controlled = found.controller().is_some();
    let owner = found.tags.get(OWNED_BY).map_or("", String::as_str);
    let claim = |basis| Ownership {
        basis,
        owner: Some(owner.to_owned()),
    };
    let earlier = (facts.status.claim.as_ref()).filter(|_| facts.status.stack_id == found.id);
    let is_inherited = earlier.is_some_and(|it| {
        it.basis == OwnershipBasis::Inherited && it.owner.as_ref().is_none_or(|it| it == owner)
    });
    if is_controlled && owner == facts.uid {
        // The tags of an update show before it is over, and a rollback takes them away again.
        let is_final = found.phase().is_stable();
        let until_final = earlier
            .filter(|it| !is_final && it.basis != OwnershipBasis::Tagged && it.owner.is_some());
        return Ok(until_final
            .cloned()
            .unwrap_or(claim(OwnershipBasis::Tagged)));
    }
    if let Some(other) = &facts.related.owner {
        return Err(format!(
            "{} belongs to {other}; give this Stack a stackName of its own",
            found.id
        ));
    }
    match (is_controlled, owner) {
        (true, "") => Ok(claim(OwnershipBasis::Tagged)),
        (true, _) if is_inherited => Ok(claim(OwnershipBasis::Inherited)),
        _ => {
            let was_lost = earlier.is_some_and(|it| it.was_tagged_for(facts.uid));
            let Some(remedy) = obstacle_to_adoption(facts, was_lost) else {
                return Ok(claim(OwnershipBasis::Adopting));
            };
            let whose = match is_controlled {
                true => "is tagged for a Stack that is not in this cluster",
                false => "is not tagged as any Stack's",
            };
            let otherwise = match facts.spec.stack_name.is_empty() {
                true => "; for a new stack beside it, give this Stack a stackName",
                false => "",
            };
            Err(format!("{} {whose}; {remedy}{otherwise}", found.id))
        }
    }
}

/// An annotation that was left on must not take a stack back: two clusters would never stop.
fn obstacle_to_adoption(facts: &Facts<'_>, was_lost: bool) -> Option<String> {
    let is_allowed = facts
        .settings
        .allow_adopt
        .iter()
        .any(|it| it == facts.namespace);
    if !facts.annotations.adopt {
        Some(format!("to take it over, annotate this Stack {ADOPT}=true"))
    } else if !is_allowed {
        Some(format!(
            "adopting it needs {} in the operator's --allow-adopt",
            facts.namespace
        ))
    } else if was_lost && !facts.is_retry() {
        Some(format!(
            "it was taken from this Stack; to take it back, change the annotation {RETRY}"
        ))
    } else {
        None
    }
}

impl Ownership {
    pub(super) fn was_tagged_for(&self, uid: &str) -> bool {
        self.basis == OwnershipBasis::Tagged && self.owner.as_deref() == Some(uid)
    }
}
