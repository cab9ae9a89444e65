//! Releases a finished Plan, which is the one write that is made while k0s leads.

use windlass_engine::{
    Error, Result,
    controller::{Managed, Next, Reconcile},
    watch::Observer,
};

use crate::{
    FIELD_MANAGER,
    api::{FINALIZER, PlanStatus, plan_id, plans},
    leader::Leader,
};

/// Removes our finalizer from a Plan that is over. k0s never would, and would go on with a Plan that was deleted.
pub(super) struct StandbyReconciler(pub Observer);

impl Reconcile for StandbyReconciler {
    type Error = Error;

    fn observer(&self) -> &Observer {
        &self.0
    }

    async fn reconcile(&mut self) -> Result<Next> {
        if let Some(plan) = Managed::one(&self.0, &plans(), &plan_id()).await?
            && plan.finalizers().any(|it| it == FINALIZER)
            && (plan.is_terminating()
                || PlanStatus::of(&plan).is_some_and(|it| it.state.is_final()))
            && Leader::k0s(&self.0).await?.is_some()
        {
            let mut plan = plan.written_by(FIELD_MANAGER);
            plan.set_finalizer(FINALIZER, false).await?;
        }
        Ok(Next::Wait(None))
    }
}
