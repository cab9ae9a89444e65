//! One Stack under test, seen in the cluster and in AWS.

use std::thread;

use base64::{Engine, engine::general_purpose::STANDARD};
use parking_lot::Mutex;
use serde_json::{Value, json};
use windlass_fake_aws::{Draft, Stack};

use crate::harness::*;

pub const CREATE: &str = "CreateStack";
pub const UPDATE: &str = "UpdateStack";
pub const DELETE: &str = "DeleteStack";
pub const DESCRIBE: &str = "DescribeStacks";

pub const CONTROLLED_BY: &str = "kubernetes.io/controlled-by";
pub const OWNED_BY: &str = "kubernetes.io/owned-by";
pub const LINKI_TAG: &str = "cloudformation.linki.space/operator";
pub const CUPPETT_TAG: &str = "cloudformation.services.k8s.aws.cuppett.dev/controller";

pub const RETRY: &str = "windlass.dev/retry";
pub const ADOPT: &str = "windlass.dev/adopt";

/// What a resource's event says when a test makes it fail.
pub const CAUSE: &str = "The quota of topics is used up";

pub struct Subject<'a> {
    /// Of the object, and of its stack.
    pub name: String,
    pub object: Object,
    scene: &'a StackScene,
}

impl StackScene {
    /// A Stack of [`QUEUE`] that does not exist yet. A status will do as its name.
    pub fn subject(&self, name: &str) -> Subject<'_> {
        let name = name.to_lowercase().replace('_', "-");
        Subject {
            object: self.ns.stack(&name),
            name,
            scene: self,
        }
    }

    pub fn crd_of(&self, group: &str) -> &Object {
        let mut crds = self.installation.crds.iter();
        crds.find(|crd| crd["spec"]["group"] == group).unwrap()
    }

    /// Waits for longer than any poll or backoff, by the operator's reads of a settled Stack.
    #[track_caller]
    pub fn let_time_pass(&self) {
        let clock = self.ns.stack_in(CUPPETT, "clock");
        let clock = clock.with(json!({"spec": {"stackName": "clock"}}));
        // Another case may have made it.
        let _ = (self.cluster).send(http::Method::POST, &clock.collection_path(), &clock);
        self.cluster.until_ready(&clock);
        self.aws.until_polled("clock", 3);
    }
}

impl Subject<'_> {
    pub fn with(mut self, spec: Value) -> Self {
        self.object = self.object.with(json!({"spec": spec}));
        self
    }

    pub fn annotated(mut self, key: &str, value: &str) -> Self {
        self.object = self.object.annotated(key, value);
        self
    }

    pub fn in_group(mut self, group: &str) -> Self {
        self.object.0["apiVersion"] = format!("{group}/v1alpha1").into();
        let name = self.name.clone();
        self.with(json!({"stackName": name}))
    }

    #[track_caller]
    pub fn created(self) -> Self {
        self.scene.cluster.create(&self.object);
        self
    }

    #[track_caller]
    pub fn ready(self) -> Self {
        self.scene.cluster.bring_up(&self.object);
        self
    }

    /// Makes its stack as someone else would, and gives the ID.
    #[track_caller]
    pub fn make_by_hand(&self, tags: &[(&str, &str)]) -> String {
        self.scene.aws.create(Draft {
            name: &self.name,
            template: QUEUE,
            parameters: &[],
            tags,
        })
    }

    #[track_caller]
    pub fn live(&self) -> Object {
        self.scene.cluster.get(&self.object)
    }

    #[track_caller]
    pub fn stack(&self) -> Stack {
        self.scene.aws.get(&self.name)
    }

    pub fn edit(&self, spec: Value) {
        let patch = json!({"spec": spec});
        self.scene.cluster.patch(&self.object, patch);
    }

    pub fn relabel(&self, label: &str) {
        self.edit(json!({"parameters": {"Label": label}}));
    }

    pub fn annotate(&self, key: &str, value: &str) {
        let patch = json!({"metadata": {"annotations": {key: value}}});
        self.scene.cluster.patch(&self.object, patch);
    }

    pub fn delete(&self) {
        self.scene.cluster.delete(&self.object);
    }

    #[track_caller]
    pub fn until(&self, wanted: impl Fn(&Object) -> bool) -> Object {
        self.scene.cluster.until(&self.object, wanted)
    }

    #[track_caller]
    pub fn until_ready(&self) -> Object {
        self.scene.cluster.until_ready(&self.object)
    }

    /// Waits until it is ready with this output, which AWS must have too.
    #[track_caller]
    pub fn until_label(&self, label: &str) {
        self.until(|live| live.is("Ready") && live.text("/status/outputs/Label") == label);
        assert_eq!(self.stack().output("Label"), Some(label));
    }

    /// The same for an output that is secret, which the status must not have.
    #[track_caller]
    pub fn until_secret_label(&self, label: &str) {
        let store = format!("stack-outputs-{}", self.live().uid());
        let (store, encoded) = (
            self.scene.ns.object("v1", "Secret", &store),
            STANDARD.encode(label),
        );
        let store = self
            .scene
            .cluster
            .until(&store, |it| it["data"]["Label"] == encoded);
        let version = &store["metadata"]["resourceVersion"];
        let live = self
            .until(|it| it.is("Ready") && it["status"]["outputSecrets"][store.name()] == *version);
        assert!(live["status"]["outputs"]["Label"].is_null());
        assert_eq!(self.stack().output("Label"), Some(label));
    }

    /// Waits until its status has this one of AWS's.
    #[track_caller]
    pub fn until_shown(&self, status: &str) -> Object {
        self.until(|live| live.text("/status/stackStatus") == status)
    }

    /// Waits until the latest spec is stalled, with all of `words` in the message.
    #[track_caller]
    pub fn until_stalled(&self, reason: &str, words: &[&str]) -> Object {
        self.until_unready("Stalled", reason, words)
    }

    #[track_caller]
    pub fn until_waiting(&self, reason: &str, words: &[&str]) -> Object {
        self.until_unready("Reconciling", reason, words)
    }

    #[track_caller]
    fn until_unready(&self, kind: &str, reason: &str, words: &[&str]) -> Object {
        let live = self.until(|live| {
            let condition = live.condition(kind);
            let says = |word: &&str| condition.text("/message").contains(word);
            live.is_observed() && condition["reason"] == reason && words.iter().all(says)
        });
        assert!(live.is(kind) && !live.is("Ready"), "{}", live["status"]);
        live
    }

    #[track_caller]
    pub fn until_event(&self, reason: &str) {
        let events = self.scene.ns.all("v1", "Event");
        self.scene.cluster.until(events, |event| {
            event["reason"] == reason && event["involvedObject"]["name"] == self.name
        });
    }

    #[track_caller]
    pub fn until_gone(&self) {
        self.scene.cluster.until_gone(&self.object);
    }

    /// Deletes the object. By the time that it is gone, so must be every stack of its name.
    #[track_caller]
    pub fn take_down(&self) {
        self.delete();
        self.until_gone();
        let left = self.scene.aws.stack(&self.name).map(|it| it.status);
        assert_eq!(left, None, "{} leaked", self.name);
    }

    /// These are all the writes that AWS has had for it.
    #[track_caller]
    pub fn assert_writes(&self, actions: &[&str]) {
        assert_eq!(self.scene.aws.writes(&self.name), actions, "{}", self.name);
    }

    /// These are all the writes, and no more follow.
    #[track_caller]
    pub fn assert_rests_after(&self, actions: &[&str]) {
        self.scene.let_time_pass();
        self.assert_writes(actions);
    }
}

/// Runs the cases side by side, because they mostly wait.
pub fn each<C: Send>(cases: impl IntoIterator<Item = C>, run: impl Fn(C) + Sync) {
    const AT_ONCE: usize = 10;
    let cases = Mutex::new(Vec::from_iter(cases).into_iter().enumerate());
    let next = || cases.lock().next();
    thread::scope(|scope| {
        for _ in 0..AT_ONCE {
            scope.spawn(|| {
                while let Some((index, case)) = next() {
                    let named = thread::Builder::new().name(format!("case {index}"));
                    let run = &run;
                    let case = named.spawn_scoped(scope, move || run(case));
                    assert!(case.unwrap().join().is_ok(), "case {index} failed");
                }
            });
        }
    });
}

/// [`QUEUE`] with 130 more resources, which is more than a page.
pub fn large_template() -> String {
    let topics = (0..130).map(|index| format!("  Extra{index}: {{Type: AWS::SNS::Topic}}\n"));
    QUEUE.replace(
        "Outputs:",
        &format!("{}Outputs:", String::from_iter(topics)),
    )
}

/// [`QUEUE`] with another declaration of its parameter.
pub fn template_with(label: &str) -> String {
    QUEUE.replace("{Type: String, Default: first}", label)
}
