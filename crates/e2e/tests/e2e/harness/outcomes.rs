//! Waits for what a controller brings about.

use super::{Cluster, Object, Selection};

impl Cluster {
    /// Waits until a condition of the latest spec has this status and reason, and gives it.
    #[track_caller]
    pub fn until_condition(&self, record: &Object, [kind, status, reason]: [&str; 3]) -> Object {
        let holds = |live: &Object| {
            let condition = live.condition(kind);
            live.is_observed() && condition["status"] == status && condition["reason"] == reason
        };
        self.until(record, holds).condition(kind)
    }

    #[track_caller]
    pub fn until_ready(&self, record: &Object) -> Object {
        let is_well = |live: &Object| live.is("Ready") && !live.is("Degraded");
        self.until(record, |live| live.is_observed() && is_well(live))
    }

    /// Creates a Component, and waits until it is ready.
    #[track_caller]
    pub fn bring_up(&self, record: &Object) {
        self.create(record);
        self.until_ready(record);
    }

    /// Waits until another object has taken the place of this live one.
    #[track_caller]
    pub fn until_replaced(&self, old: &Object) -> Object {
        self.until(old, |live| live.uid() != old.uid())
    }

    /// Deletes the object, and waits until it is back.
    #[track_caller]
    pub fn assert_comes_back(&self, object: &Object) -> Object {
        let old = self.get(object);
        self.delete(object);
        self.until_replaced(&old)
    }

    /// Edits a ConfigMap, and waits until it is as declared again.
    #[track_caller]
    pub fn assert_is_repaired(&self, declared: &Object) {
        self.edit(declared);
        self.until(declared, |live| live.value() == declared.value());
    }

    /// Sets a ConfigMap's value to `edited`.
    pub fn edit(&self, config_map: &Object) {
        self.patch(config_map, serde_json::json!({"data": {"value": "edited"}}));
    }

    /// Waits for an Event about the Component with this reason and all of `words`.
    #[track_caller]
    pub fn until_event(&self, record: &Object, reason: &str, words: &[&str]) {
        self.until(record.events(), |event| {
            let message = event.text("/message");
            event["reason"] == reason && words.iter().all(|word| message.contains(word))
        });
    }

    /// How often a Deployment's pods have been replaced, once its controller has caught up.
    #[track_caller]
    pub fn rollouts(&self, deployment: &Object) -> u32 {
        revision(&self.until(deployment, Object::is_observed)) - 1
    }

    #[track_caller]
    pub fn until_rollouts(&self, deployment: &Object, count: u32) {
        self.until(deployment, |live| revision(live) > count);
        assert_eq!(self.rollouts(deployment), count, "rollouts of {deployment}");
    }
}

fn revision(deployment: &Object) -> u32 {
    let revision = deployment.text("/metadata/annotations/deployment.kubernetes.io~1revision");
    revision.parse().unwrap_or(0)
}

impl Object {
    /// The Events about a cluster-scoped object.
    pub fn events(&self) -> Selection {
        let mut events = Selection::all("v1", "Event", "default");
        events.url += &format!("&fieldSelector=involvedObject.name%3D{}", self.name());
        events
    }
}
