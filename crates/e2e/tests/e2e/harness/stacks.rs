//! A namespace and an AWS account for one test of Stacks, and the operators that it starts there.

use std::{
    ops::Deref,
    process::Command,
    sync::{Arc, LazyLock},
};

use serde_json::json;

use super::{Aws, Installation, Namespace, Object, Operator, Scene};

pub const LINKI: &str = "cloudformation.linki.space";
pub const CUPPETT: &str = "cloudformation.services.k8s.aws.cuppett.dev";

/// Its output `Label` repeats the parameter of that name.
pub const QUEUE: &str = "\
Parameters:
  Label: {Type: String, Default: first}
Resources:
  Queue: {Type: AWS::SQS::Queue}
  Topic: {Type: AWS::SNS::Topic}
Outputs:
  Label:
    Value: !Ref Label
  QueueUrl:
    Value: !Ref Queue
";

impl Namespace {
    /// A Stack of [`QUEUE`] in linki's group, where the stack is named as the object is.
    pub fn stack(&self, name: &str) -> Object {
        self.stack_in(LINKI, name)
    }

    pub fn stack_in(&self, group: &str, name: &str) -> Object {
        self.object(&format!("{group}/v1alpha1"), "Stack", name)
            .with(json!({"spec": {"template": QUEUE}}))
    }
}

/// When dropped it prints the calls that AWS got, for the report of a failure.
pub struct StackScene {
    scene: Scene,
    pub aws: Aws,
    pub installation: Arc<Installation>,
}

impl StackScene {
    /// In a shared cluster, where operators have only the rights of the Stack controller.
    pub fn new() -> Self {
        static SHARED: LazyLock<Arc<Installation>> =
            LazyLock::new(|| Installation::of("stack").into());
        Self::on(SHARED.clone())
    }

    pub fn on(installation: Arc<Installation>) -> Self {
        Self {
            scene: installation.scene(),
            aws: Aws::new(),
            installation,
        }
    }

    /// Starts an operator for this scene's namespace, which polls AWS every second.
    pub fn operator(&self, flags: &[&str]) -> Operator {
        self.operator_with(|command| command.args(flags))
    }

    /// `configure` can add flags, give others for the scene's own, and change the environment.
    pub fn operator_with(&self, configure: impl FnOnce(&mut Command) -> &mut Command) -> Operator {
        Operator::start_with(self.installation.host(), |command| {
            command.envs(self.aws.environment());
            command.env("WATCH_NAMESPACE", &self.ns.0);
            let command = configure(command.arg("--leader-elect=false"));
            let defaults = [
                ["--controllers", "stack"],
                ["--stack-poll-interval", "1s"],
                ["--aws-rate-limit", "200"],
            ];
            for flag in defaults {
                if !command.get_args().any(|given| given == flag[0]) {
                    command.args(flag);
                }
            }
            command
        })
    }
}

impl Deref for StackScene {
    type Target = Scene;

    fn deref(&self) -> &Scene {
        &self.scene
    }
}

impl Drop for StackScene {
    fn drop(&mut self) {
        let mut calls = Vec::from_iter(self.aws.calls().iter().map(ToString::to_string));
        calls.dedup();
        eprintln!("--- calls to AWS from {}\n{}", self.name, calls.join("\n"));
    }
}
