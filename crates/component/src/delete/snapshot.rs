//! What a plan has read from the cluster.

use std::{collections::HashSet, sync::Arc};

use tokio::time::Instant;
use windlass_engine::{
    Cluster, ObjectId,
    deletion::{Scope, Survey},
};

use super::{facts::Targets, users::Users};
use crate::{Result, delegate::Needed};

/// The surroundings of the objects that are to go, at one moment.
pub(super) struct Snapshot {
    /// The part of the cluster in which they can own or hold anything.
    pub scope: Scope,
    /// Holding it lets every stage of every component share it.
    pub survey: Arc<Survey>,
    pub users: Users,
    pub needed: Needed,
    /// What this process acts with.
    pub rights: HashSet<ObjectId>,
}

/// Surveys all that `ids`, which are among the targets, can own or hold. The survey may be one that is still held, if that began no earlier.
pub(super) async fn survey_around(
    cluster: &Cluster,
    targets: &[Targets],
    ids: &[ObjectId],
    since: Instant,
) -> Result<(Scope, Arc<Survey>)> {
    let has_installer = |one: &Targets| one.deletable().any(|it| one.is_installer(&it.id));
    let scope = match targets.iter().any(has_installer) {
        true => Scope::Everything,
        false => Scope::around(ids),
    };
    let survey = match ids {
        [] => Arc::new(Survey::of(Vec::new(), Vec::new(), since)),
        _ => cluster.survey(&scope, since).await?,
    };
    Ok((scope, survey))
}
