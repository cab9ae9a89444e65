//! The one write that is made while k0s leads.

use std::convert::Infallible;

use windlass_engine::{
    Cluster, Result,
    backoff::{Backoff, SHORT},
    cluster::Patch,
    watch::Observer,
};

use crate::{
    FIELD_MANAGER,
    api::{FINALIZER, PlanStatus, plan_id, plans},
    leader::Leader,
};

/// k0s does not know our finalizer: it would never remove it, and would go on with a Plan that was deleted.
pub(super) async fn release_plans(cluster: &Cluster) -> Infallible {
    let (observer, mut backoff) = (Observer::new(cluster), Backoff::default());
    loop {
        let retry = pass(&observer).await.err().map(|_| backoff.failed(SHORT));
        observer.changed(retry).await;
    }
}

async fn pass(observer: &Observer) -> Result<()> {
    let Some(plan) = observer.one(&plans(), &plan_id()).await? else {
        return Ok(());
    };
    let is_over =
        plan.is_terminating() || PlanStatus::of(&plan).is_some_and(|it| it.state.is_final());
    if let Some(patch) = Patch::finalizer(&plan, FINALIZER, false).filter(|_| is_over)
        && Leader::observe(observer)
            .await?
            .is_some_and(|it| !it.is_windlass())
    {
        observer
            .cluster()
            .patch_as(FIELD_MANAGER, &plans(), &plan, patch)
            .await?;
    }
    Ok(())
}
