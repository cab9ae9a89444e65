//! A Stack with its outputs in a ConfigMap. The faults of calls to AWS have sweeps of their own.

use std::process::Command;

use serde_json::{Value, json};

use crate::{
    harness::*,
    torture::{scenario::*, state::standing},
};

const TEMPLATE: &str = "\
Parameters:
  Label: {Type: String, Default: first}
Resources:
  Queue: {Type: AWS::SQS::Queue}
Outputs:
  Label:
    Value: !Ref Label
";

pub struct Stack {
    scene: StackScene,
    host: Scene,
    stack: Object,
}

impl Scenario for Stack {
    const NAME: &str = "stack";
    const LANES: usize = 2;

    fn new() -> Self {
        let scene = StackScene::new();
        let spec = json!({"template": TEMPLATE, "outputsTo": {"kind": "ConfigMap", "name": "out"}});
        Self {
            host: scene.installation.host(),
            stack: scene.ns.stack("it").with(json!({"spec": spec})),
            scene,
        }
    }

    fn scene(&self) -> &Scene {
        &self.scene
    }

    fn host(&self) -> &Scene {
        &self.host
    }

    fn configure(&self, _: Phase, command: &mut Command) {
        command.envs(self.scene.aws.environment());
        command.env("WATCH_NAMESPACE", &self.scene.ns.0);
        command.args(["--controllers=stack", "--leader-elect=false"]);
        command.args(["--stack-poll-interval=1s", "--aws-rate-limit=200"]);
    }

    fn change(&self, phase: Phase) {
        let (cluster, stack) = (&self.scene.cluster, &self.stack);
        match phase {
            Phase::Create => drop(cluster.apply(stack)),
            Phase::Edit => {
                cluster.patch(stack, json!({"spec": {"parameters": {"Label": "second"}}}))
            }
            Phase::Delete => cluster.delete(stack),
        }
    }

    fn has_reached(&self, phase: Phase) -> bool {
        let (cluster, outputs) = (&self.scene.cluster, self.scene.ns.config_map("out"));
        match phase {
            Phase::Delete => {
                let is_owned = |it: Object| !it.list("/metadata/ownerReferences").is_empty();
                cluster.find(&self.stack).is_none() && !cluster.find(&outputs).is_some_and(is_owned)
            }
            _ => is_ready(cluster, &self.stack),
        }
    }

    fn rules(&self) -> Vec<Rule> {
        let (aws, writes) = (self.scene.aws.clone(), writing(&self.stack));
        let releases =
            move |it: &Request| writes(it) && it.body["metadata"]["finalizers"] == json!([]);
        vec![rule("an object outlives its stack", releases, move |_| {
            !aws.history("it").iter().any(|it| it.exists())
        })]
    }

    fn state(&self) -> Value {
        let stacks = self.scene.aws.stacks().into_iter().filter(|it| it.exists());
        let labels = stacks.map(|it| json!(it.output("Label")));
        json!([
            standing(self.scene.cluster.find(&self.stack).as_ref()),
            Value::from_iter(labels)
        ])
    }

    /// Stacks that were made, and updates that were asked for. A repeated token asks for nothing new.
    fn efforts(&self) -> Vec<usize> {
        let (aws, mut updates) = (&self.scene.aws, self.scene.aws.writes("it"));
        updates.retain(|it| it == "UpdateStack");
        vec![aws.history("it").len(), updates.len()]
    }
}
