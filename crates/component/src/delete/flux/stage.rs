//! Deletes the Kustomizations of a record that Flux drives, having stored all that is lost with them.

use windlass_api::Entry;
use windlass_engine::{
    Object, Resource,
    deletion::{Leftover, Scope},
    watch::Observer,
};

use crate::{
    Result,
    context::Context,
    delete::{Deletion, deadline::ProgressDeadline, owned, recheck::Fresh},
    event::Action,
    flux::{self, KUSTOMIZATION},
    progress::Progress,
    store::Record,
};

impl Deletion {
    /// Done once the Kustomizations are gone, which says nothing of their objects.
    pub(in crate::delete) async fn delete_kustomizations(
        &mut self,
        context: &Context,
        observer: &Observer,
        record: &mut Record,
    ) -> Result<Progress> {
        let mut left = Vec::new();
        let ids = self.flux.own.iter().map(|it| it.id.clone());
        for id in Vec::from_iter(ids.filter(|it| it.kind == KUSTOMIZATION)) {
            if let Some(resource) = context.cluster.locate(&id.kind, "").await?
                && let Some(live) = observer.one(&resource, &id).await?
                && self.follow(context, record, &live)?
            {
                match self.send(context, observer, record, &resource, &live).await {
                    // Flux has written to it meanwhile, and the watch is about to say so.
                    Err(error) if error.is_conflict() => {}
                    Err(error) => {
                        // The next try may come long after this look.
                        self.flux.judged.remove(live.uid());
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
        let deadline = self.flux.deadline.get_or_insert_with(ProgressDeadline::new);
        Ok(deadline.waiting(&left, record))
    }

    /// Takes in what a Kustomization lists by now, and says whether it is still to go.
    fn follow(&mut self, context: &Context, record: &mut Record, live: &Object) -> Result<bool> {
        let (id, is_ours) = (live.id(), record.owner.owns(live));
        let goes = is_ours
            && !(self.plan).stays(
                &context.reporter,
                live,
                Some(record.name()),
                Fresh::default(),
            );
        let saved = &mut record.status.deletion.kustomizations;
        if !goes || flux::leaves_objects(live) {
            saved.retain(|it| it.id != id);
            self.entries.retain(|it| it.via.as_ref() != Some(&id));
            return Ok(goes);
        }
        // A reconcile that was under way when it was suspended may have added to it.
        let Some(saved) = saved.iter_mut().find(|it| it.id == id) else {
            return Ok(true);
        };
        for added in flux::inventory(live)? {
            if saved.objects.insert(added.clone()) && !self.plan.has_kept(&added) {
                self.entries.push(Entry::applied_by(&id, added));
                self.flux.scope = Scope::around(self.entries.iter().map(|it| &it.id));
            }
        }
        Ok(true)
    }

    async fn send(
        &mut self,
        context: &Context,
        observer: &Observer,
        record: &mut Record,
        resource: &Resource,
        live: &Object,
    ) -> Result<()> {
        let is_sent = live.is_terminating() || self.flux.sent.contains(live.uid());
        let mut listed = record.delegated();
        listed.retain(|it| it.via == Some(live.id()));
        let judged = self.flux.judged.get(live.uid());
        let brake = match judged.filter(|(_, of)| *of == listed) {
            Some((brake, _)) => *brake,
            None => {
                let brake = self.judge(context, observer, record, live, &listed).await?;
                (self.flux.judged).insert(live.uid().to_owned(), (brake, listed));
                brake
            }
        };
        context.store.save_deletion(record).await?;
        if !is_sent {
            // The delete holds only for this version, so Flux finds it braked as it was judged.
            let braked = brake.set(&context.cluster, live).await?;
            context.cluster.delete(resource, &braked).await?;
            self.flux.sent.insert(live.uid().to_owned());
            (context.reporter).wrote(record.name(), Action::Deleted, live.id());
        }
        Ok(())
    }
}
