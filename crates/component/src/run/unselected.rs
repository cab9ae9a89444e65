//! Refuses an `--only` that would harm the components that it leaves alone.

use std::collections::HashSet;

use windlass_api::Entry;
use windlass_engine::{ObjectId, order::uses};

use super::scope::DownScope;
use crate::{
    Error, Result,
    compose::Composed,
    store::{Record, Store},
};

/// `stored` are the records that are left out.
pub(super) async fn check_up(store: &Store, chosen: &Composed, stored: &[Record]) -> Result<()> {
    let pruning = (chosen.declared.iter()).filter(|it| it.spec.prune != Some(false));
    check_unused(store, pruning.flat_map(Record::prunable), stored).await
}

pub(super) async fn check_down(store: &Store, scope: &DownScope) -> Result<()> {
    let mut stored = store.list(Some(&scope.name)).await?;
    stored.retain(|it| scope.present().all(|chosen| chosen.name() != it.name()));
    let declared = HashSet::<ObjectId>::from_iter(stored.iter().flat_map(Record::declared));
    let mut going = Vec::from_iter(scope.going.iter().flat_map(Record::tracked));
    going.retain(|it| !declared.contains(&it.id));
    for receiver in &scope.unselected {
        let gained = receiver.declared();
        if let Some(entry) = going.iter().find(|it| gained.contains(&it.id)) {
            return Err(Error::MovesToUnselected {
                object: entry.id.clone().into(),
                receiver: receiver.name().to_owned(),
            });
        }
    }
    check_unused(store, going.into_iter(), &stored).await
}

async fn check_unused(
    store: &Store,
    going: impl Iterator<Item = Entry>,
    stored: &[Record],
) -> Result<()> {
    let going = HashSet::<ObjectId>::from_iter(going.filter(|it| !it.protected).map(|it| it.id));
    for mut user in stored.iter().filter(|_| !going.is_empty()).cloned() {
        store.open_payload(&mut user).await?;
        let sources = user.spec.variables.iter().flat_map(|it| &it.from);
        let mut used = (user.objects().iter().flat_map(uses)).chain(sources.map(|it| it.id()));
        if let Some(object) = used.find(|it| going.contains(it)) {
            let (object, user) = (object.into(), user.name().to_owned());
            return Err(Error::UsedByUnselected { object, user });
        }
    }
    Ok(())
}
