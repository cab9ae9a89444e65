//! Deletes the appliers of a record that a delegate drives, having stored all that is lost with them.

use windlass_api::Entry;
use windlass_engine::{Object, deletion::Scope};

use crate::{
    Result,
    context::Pass,
    delegate::Delegate,
    delete::{Deletion, deadline::ProgressDeadline},
    progress::{Progress, leftover},
};

impl Deletion {
    /// Done once the appliers are gone, which says nothing of their objects.
    pub(in crate::delete) async fn delete_appliers(
        &mut self,
        pass: &mut Pass<'_>,
    ) -> Result<Progress> {
        let mut left = Vec::new();
        for Entry { id, .. } in self.delegated.appliers() {
            if let Some(delegate) = self.delegated.delegate
                && let Some(resource) = pass.context.target.locate(&id.kind, "").await?
                && let Some(live) = pass.observer.one(&resource, &id).await?
                && self.follow(pass, delegate, &live)?
            {
                match self.send(pass, delegate, &live).await {
                    // The delegate has written to it meanwhile, and the watch is about to say so.
                    Err(error) if error.is_conflict() => {}
                    Err(error) => {
                        // The next try may come long after this verdict.
                        self.delegated.judged.remove(live.uid());
                        return Err(error);
                    }
                    Ok(()) => {}
                }
                left.push(live);
            }
        }
        if left.is_empty() {
            return Ok(Progress::done(""));
        }
        let mut applied = pass.owned(&self.entries).await?;
        applied.sort_by_key(|it| it.finalizers().next().is_none());
        let left = left.into_iter().chain(applied);
        let left = Vec::from_iter(left.map(leftover));
        let deadline = &mut self.delegated.deadline;
        let deadline = deadline.get_or_insert_with(ProgressDeadline::new);
        Ok(deadline.waiting(&left, pass))
    }

    /// Takes in what an applier lists by now, and says whether it is still to go.
    fn follow(
        &mut self,
        pass: &mut Pass<'_>,
        delegate: &dyn Delegate,
        live: &Object,
    ) -> Result<bool> {
        let (id, is_ours) = (live.id(), pass.record.owner.owns(live));
        let goes = is_ours && !self.plan.own_stays(pass.record, live);
        let saved = &mut pass.record.status.deletion.kustomizations;
        if !goes || delegate.leaves_objects(live) {
            saved.retain(|it| it.id != id);
            self.entries.retain(|it| it.via.as_ref() != Some(&id));
            return Ok(goes);
        }
        // A reconcile that was under way when it was suspended may have added to it.
        let Some(saved) = saved.iter_mut().find(|it| it.id == id) else {
            return Ok(true);
        };
        for added in delegate.inventory(live)? {
            if saved.objects.insert(added.clone()) && !self.plan.has_kept(&added) {
                self.entries.push(Entry::applied_by(&id, added));
                self.delegated.scope = Scope::around(self.entries.iter().map(|it| &it.id));
            }
        }
        Ok(true)
    }

    async fn send(
        &mut self,
        pass: &mut Pass<'_>,
        delegate: &dyn Delegate,
        live: &Object,
    ) -> Result<()> {
        let is_sent = live.is_terminating() || self.delegated.sent.contains(live.uid());
        let mut listed = pass.record.delegated();
        listed.retain(|it| it.via == Some(live.id()));
        let judged = self.delegated.judged.get(live.uid());
        let with_objects = match judged.filter(|(_, of)| *of == listed) {
            Some((with_objects, _)) => *with_objects,
            None => {
                let with_objects = self.judge(pass, delegate, live, &listed).await?;
                (self.delegated.judged).insert(live.uid().to_owned(), (with_objects, listed));
                with_objects
            }
        };
        pass.save_deletion().await?;
        if !is_sent {
            let cluster = &pass.context.target;
            delegate.delete(cluster, live, with_objects).await?;
            self.delegated.sent.insert(live.uid().to_owned());
            pass.report_deleted(live.id());
        }
        Ok(())
    }
}
