//! Deletes the appliers of a record that a delegate drives, having stored all that is lost with them.

use windlass_api::Entry;
use windlass_engine::{
    Object,
    deletion::{Leftover, Scope},
    watch::Observer,
};

use crate::{
    Result,
    context::Context,
    delegate::Delegate,
    delete::{Deletion, deadline::ProgressDeadline, owned, recheck::Fresh},
    event::Action,
    progress::Progress,
    store::Record,
};

impl Deletion {
    /// Done once the appliers are gone, which says nothing of their objects.
    pub(in crate::delete) async fn delete_appliers(
        &mut self,
        context: &Context,
        observer: &Observer,
        record: &mut Record,
    ) -> Result<Progress> {
        let mut left = Vec::new();
        for Entry { id, .. } in self.delegated.appliers() {
            if let Some(delegate) = self.delegated.delegate
                && let Some(resource) = context.cluster.locate(&id.kind, "").await?
                && let Some(live) = observer.one(&resource, &id).await?
                && self.follow(context, record, delegate, &live)?
            {
                match self.send(context, observer, record, delegate, &live).await {
                    // The delegate has written to it meanwhile, and the watch is about to say so.
                    Err(error) if error.is_conflict() => {}
                    Err(error) => {
                        // The next try may come long after this look.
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
        let mut applied = owned(context, observer, &record.owner, &self.entries).await?;
        applied.sort_by_key(|it| it.finalizers().next().is_none());
        let left = left.into_iter().chain(applied);
        let left = Vec::from_iter(left.map(|object| Leftover {
            object,
            refusal: None,
        }));
        let deadline = self
            .delegated
            .deadline
            .get_or_insert_with(ProgressDeadline::new);
        Ok(deadline.waiting(&left, record))
    }

    /// Takes in what an applier lists by now, and says whether it is still to go.
    fn follow(
        &mut self,
        context: &Context,
        record: &mut Record,
        delegate: &dyn Delegate,
        live: &Object,
    ) -> Result<bool> {
        let (id, is_ours) = (live.id(), record.owner.owns(live));
        let goes = is_ours
            && !(self.plan).stays(
                &context.reporter,
                live,
                Some(record.name()),
                Fresh::default(),
            );
        let saved = &mut record.status.deletion.kustomizations;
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
        context: &Context,
        observer: &Observer,
        record: &mut Record,
        delegate: &dyn Delegate,
        live: &Object,
    ) -> Result<()> {
        let is_sent = live.is_terminating() || self.delegated.sent.contains(live.uid());
        let mut listed = record.delegated();
        listed.retain(|it| it.via == Some(live.id()));
        let judged = self.delegated.judged.get(live.uid());
        let with_objects = match judged.filter(|(_, of)| *of == listed) {
            Some((with_objects, _)) => *with_objects,
            None => {
                let with_objects = self
                    .judge(context, observer, record, delegate, live, &listed)
                    .await?;
                (self.delegated.judged).insert(live.uid().to_owned(), (with_objects, listed));
                with_objects
            }
        };
        context.store.save_deletion(record).await?;
        if !is_sent {
            delegate
                .delete(&context.cluster, live, with_objects)
                .await?;
            self.delegated.sent.insert(live.uid().to_owned());
            (context.reporter).wrote(record.name(), Action::Deleted, live.id());
        }
        Ok(())
    }
}
