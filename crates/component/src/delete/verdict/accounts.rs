//! Keeps the rights of a service account for as long as a Component needs that account to delete its objects.

use windlass_engine::{Object, kinds::RBAC};

use crate::{
    apply::access::binds,
    delete::{
        KeepReason,
        facts::{Facts, Targets},
    },
    store::User,
};

/// Keeps a binding that is given up together with such an account, and the role that it names.
///
/// A binding that is dropped alone still goes, for that is how a right is revoked.
pub(super) fn needed_rights(
    live: &Object,
    targets: &Targets,
    facts: &Facts<'_>,
) -> Option<KeepReason> {
    let (group, kind) = live.kind_parts();
    if group != RBAC {
        return None;
    }
    let names_it = |binding: &&Object| {
        (binding.text("/roleRef/kind"), binding.text("/roleRef/name")) == (kind, live.name())
            && (live.namespace().is_empty() || live.namespace() == binding.namespace())
    };
    let bindings = targets.live.iter().map(|it| &**it).filter(names_it);
    let user = (bindings.chain([live])).find_map(|it| user_of(it, facts))?;
    Some(KeepReason::InUse {
        user: user.into(),
        owned: None,
    })
}

/// A Component that stays, and acts as an account which the binding names and which is kept for being in use.
fn user_of(binding: &Object, facts: &Facts<'_>) -> Option<User> {
    let mut components = facts.owners.components.iter();
    components.find_map(|(name, component)| {
        let account = component.account.as_ref().filter(|it| binds(binding, it))?;
        let (id, outcome) = (account.id(), facts.outcome);
        let is_kept = matches!(outcome.kept.get(&id), Some(KeepReason::InUse { .. }));
        let (_, user) = facts.owners.users(&id).find(|it| it.0 == name)?;
        (is_kept && !outcome.components.contains(name)).then_some(user)
    })
}
