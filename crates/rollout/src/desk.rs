//! Where the causes of a rollout meet, so that those which arrive together give one patch.
//!
//! Nothing here has to outlive the process: each cause is found again from what is in the cluster.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::Instant;
use windlass_engine::{
    Object, Resource, Result,
    cluster::Patch,
    operator::{Harness, Regarding, Severity},
    watch::{Signal, Subscribers},
};

use crate::FIELD_MANAGER;

/// A patch waits this long for another cause, such as the next file of one `kubectl apply`.
const QUIET: Duration = Duration::from_millis(100);
/// Causes that never stop do not hold it up for longer.
const LONGEST: Duration = Duration::from_secs(1);

/// A change to a workload that replaces its pods.
#[derive(Clone, Debug, PartialEq)]
pub struct Wish {
    /// A merge patch.
    pub patch: Value,
    /// Why, for an Event.
    pub because: String,
    /// What gets that Event, beside the workload.
    pub witnesses: Vec<Regarding>,
}

/// What one cause wants of a workload.
#[derive(Clone, Debug, PartialEq)]
pub enum Stance {
    /// That its pods be replaced.
    Wish(Wish),
    /// That they are not, for new ones would be wrong.
    Hold,
}

/// What came of asking for a patch.
#[derive(Debug, PartialEq)]
pub enum Turn {
    /// It was sent, and this is the workload now.
    Sent(Object),
    /// Ask again then.
    At(Instant),
    /// The petitioner's signal says when to ask again.
    Wait,
    /// The same, because another cause holds this very workload.
    Held,
}

/// One for each operator. Clones share it.
#[derive(Clone, Default)]
pub struct Desk(Arc<Mutex<Papers>>);

#[derive(Default)]
struct Papers {
    /// By the workload's UID.
    files: HashMap<String, File>,
    /// The namespaces that are held; the empty one stands for all.
    held: HashMap<u64, String>,
    waiting: Subscribers,
    serial: u64,
}

#[derive(Default)]
struct File {
    /// Each petitioner's stance, and the generation that it is about.
    stances: BTreeMap<u64, (Stance, Option<i64>)>,
    /// When the first and the last wish came.
    wished: Option<(Instant, Instant)>,
    /// A patch is on its way, or was until then.
    busy_until: Option<Instant>,
}

/// Keeps the workloads of a namespace from being rolled, until it is dropped.
pub struct Hold(Desk, u64);

impl Drop for Hold {
    fn drop(&mut self) {
        let mut papers = self.0.0.lock();
        papers.held.remove(&self.1);
        papers.waiting.wake();
    }
}

/// One task's stances. They are withdrawn when it is dropped.
pub struct Petitioner {
    desk: Desk,
    serial: u64,
    signal: Signal,
    posted: Vec<String>,
}

impl Desk {
    fn next_serial(&self) -> u64 {
        let mut papers = self.0.lock();
        papers.serial += 1;
        papers.serial
    }

    /// For a cause that has yet to look at a namespace, or with the empty string at any.
    pub fn hold(&self, namespace: &str) -> Hold {
        let serial = self.next_serial();
        self.0.lock().held.insert(serial, namespace.to_owned());
        Hold(self.clone(), serial)
    }

    /// `signal` is raised when a wish that had to wait may go.
    pub fn petitioner(&self, signal: &Signal) -> Petitioner {
        Petitioner {
            desk: self.clone(),
            serial: self.next_serial(),
            signal: signal.clone(),
            posted: Vec::new(),
        }
    }
}

impl File {
    /// Says whether a hold was lifted.
    fn put(&mut self, serial: u64, new: Option<(Stance, Option<i64>)>, now: Instant) -> bool {
        let stance = |it: &Option<(Stance, _)>| it.as_ref().map(|(stance, _)| stance.clone());
        let (before, after) = (stance(&self.stances.remove(&serial)), stance(&new));
        self.stances.extend(new.map(|it| (serial, it)));
        if before != after && matches!(after, Some(Stance::Wish(_))) {
            self.wished = Some((self.wished.map_or(now, |(first, _)| first), now));
        }
        self.wished
            .take_if(|_| self.stances.values().all(|(it, _)| *it == Stance::Hold));
        before == Some(Stance::Hold) && after != before
    }

    fn take(&mut self, generation: Option<i64>, now: Instant) -> Result<Vec<Wish>, Turn> {
        let (first, last) = self.wished.ok_or(Turn::Wait)?;
        let mut wishes = Vec::new();
        for (stance, about) in self.stances.values() {
            match stance {
                Stance::Hold => return Err(Turn::Held),
                Stance::Wish(wish) if *about == generation => wishes.push(wish.clone()),
                // Its maker is about to look again.
                Stance::Wish(_) if now < first + LONGEST => return Err(Turn::At(now + QUIET / 10)),
                Stance::Wish(_) => {}
            }
        }
        let due = (last + QUIET)
            .min(first + LONGEST)
            .max(self.busy_until.unwrap_or(now));
        if due > now {
            return Err(Turn::At(due));
        }
        self.busy_until = Some(now + LONGEST);
        Ok(wishes)
    }
}

impl Petitioner {
    /// Replaces all its stances.
    pub fn post<'a>(&mut self, stances: impl IntoIterator<Item = (&'a Object, Stance)>) {
        let mut all: HashMap<String, _> = self.posted.drain(..).map(|uid| (uid, None)).collect();
        for (workload, stance) in stances {
            self.posted.push(workload.uid().to_owned());
            all.insert(
                workload.uid().to_owned(),
                Some((stance, workload.generation())),
            );
        }
        let (mut papers, now) = (self.desk.0.lock(), Instant::now());
        for (uid, stance) in all {
            let file = papers.files.entry(uid.clone()).or_default();
            let is_lifted = file.put(self.serial, stance, now);
            if file.stances.is_empty() {
                papers.files.remove(&uid);
            }
            if is_lifted {
                papers.waiting.wake();
            }
        }
    }

    fn take(&self, workload: &Object, now: Instant) -> Result<Vec<Wish>, Turn> {
        let mut papers = self.desk.0.lock();
        papers.waiting.add(&self.signal);
        if papers
            .held
            .values()
            .any(|it| it.is_empty() || it == workload.namespace())
        {
            return Err(Turn::Wait);
        }
        let file = papers.files.get_mut(workload.uid()).ok_or(Turn::Wait)?;
        file.take(workload.generation(), now)
    }

    /// Sends every wish for a workload in one patch if it is time, and if the workload is still as given.
    pub async fn send(&self, harness: &Harness, workload: &Object) -> Result<Turn> {
        let wishes = match self.take(workload, Instant::now()) {
            Ok(wishes) => wishes,
            Err(turn) => return Ok(turn),
        };
        let mut all = json!({});
        wishes.iter().for_each(|it| merge(&mut all, &it.patch));
        let sent = patch(harness, workload, all).await;
        if let Some(file) = self.desk.0.lock().files.get_mut(workload.uid()) {
            file.busy_until = None;
            file.wished.take_if(|_| sent.is_ok());
            file.stances
                .retain(|_, (it, _)| sent.is_err() || *it == Stance::Hold);
        }
        let now = sent?;
        let causes = Vec::from_iter(wishes.iter().map(|it| it.because.as_str())).join("; ");
        let note = format!("the pods of {} are replaced: {causes}", workload.id());
        tracing::info!(reason = "RolledOut", "{note}");
        for about in wishes
            .into_iter()
            .flat_map(|it| it.witnesses)
            .chain([Regarding::object(workload)])
        {
            harness
                .recorder
                .record(about, Severity::Normal, "RolledOut", &note);
        }
        Ok(Turn::Sent(now))
    }
}

impl Drop for Petitioner {
    fn drop(&mut self) {
        self.post([]);
    }
}

/// Patches a workload if it has not changed since it was read.
pub(crate) async fn patch(
    harness: &Harness,
    workload: &Object,
    mut patch: Value,
) -> Result<Object> {
    merge(
        &mut patch,
        &json!({"metadata": {"resourceVersion": workload.resource_version()}}),
    );
    let resource = Resource::built_in(workload.kind());
    harness
        .cluster
        .patch_as(FIELD_MANAGER, &resource, workload, Patch::Merge(patch))
        .await
}

/// Joins two merge patches. Unlike applying one to the other, it keeps the nulls.
pub(crate) fn merge(into: &mut Value, from: &Value) {
    match (into, from) {
        (Value::Object(into), Value::Object(from)) => {
            from.iter()
                .for_each(|(key, value)| merge(into.entry(key).or_insert(Value::Null), value));
        }
        (into, from) => *into = from.clone(),
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn wish(because: &str) -> Stance {
        Stance::Wish(Wish {
            patch: json!({}),
            because: because.into(),
            witnesses: Vec::new(),
        })
    }

    #[test]
    fn wishes_that_come_together_are_taken_together_and_once() {
        let (mut file, start) = (File::default(), Instant::now());
        let at = |millis| start + Duration::from_millis(millis);
        file.put(1, Some((wish("a"), None)), at(0));
        assert_eq!(file.take(None, at(50)), Err(Turn::At(at(100))));
        file.put(2, Some((wish("b"), None)), at(60));
        file.put(1, Some((wish("a"), None)), at(90));
        assert_eq!(file.take(None, at(100)), Err(Turn::At(at(160))));
        assert_eq!(file.take(None, at(160)).map(|it| it.len()), Ok(2));
        assert!(file.take(None, at(161)).is_err());
    }

    #[test]
    fn wishes_that_never_stop_do_not_starve_a_workload() {
        let (mut file, start) = (File::default(), Instant::now());
        let taken = (0..30).position(|step| {
            let now = start + QUIET / 2 * step;
            file.put(1, Some((wish(&step.to_string()), None)), now);
            file.take(None, now).is_ok()
        });
        assert_eq!(taken, Some(20));
    }

    #[test]
    fn a_hold_keeps_others_wishes_until_it_is_lifted() {
        let workload = Object(json!({"metadata": {"namespace": "a", "uid": "u"}}));
        let (desk, signal) = (Desk::default(), Signal::default());
        let (mut wisher, mut holder) = (
            desk.petitioner(&signal),
            desk.petitioner(&Signal::default()),
        );
        wisher.post([(&workload, wish("a"))]);
        holder.post([(&workload, Stance::Hold)]);
        let (holds, _elsewhere, later) = (desk.hold("a"), desk.hold("b"), Instant::now() + LONGEST);
        for (hold, turn) in [
            (Box::new(holds) as Box<dyn Send>, Turn::Wait),
            (Box::new(holder), Turn::Held),
        ] {
            assert_eq!(wisher.take(&workload, later), Err(turn));
            drop(hold);
            assert!(signal.raised().now_or_never().is_some());
        }
        assert!(wisher.take(&workload, later).is_ok());
    }
}
