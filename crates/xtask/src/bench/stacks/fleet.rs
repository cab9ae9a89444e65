//! The Stacks: a queue each, with its URL in a ConfigMap, in the two API groups by turns.

use anyhow::{Result, bail};
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, GroupVersionKind, PostParams},
};
use serde_json::{Value, json};
use windlass_engine::object::list;

use crate::mirror::Mirror;

const GROUPS: [&str; 2] = [
    "cloudformation.linki.space",
    "cloudformation.services.k8s.aws.cuppett.dev",
];
const TEMPLATE: &str = "
Resources:
  Queue: {Type: 'AWS::SQS::Queue'}
Outputs:
  QueueUrl: {Value: {Ref: Queue}}
";

pub struct Fleet {
    pub count: usize,
    groups: Vec<Mirror<DynamicObject>>,
}

impl Fleet {
    pub async fn create(client: Client, count: usize) -> Result<Self> {
        let mut groups = Vec::new();
        for (first, group) in GROUPS.into_iter().enumerate() {
            let kind = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1alpha1", "Stack"));
            let api = Api::namespaced_with(client.clone(), "default", &kind);
            for number in (first..count).step_by(GROUPS.len()) {
                let name = format!("queue-{number}");
                let outputs = json!({"kind": "ConfigMap", "name": name});
                let spec = json!({"spec": {"template": TEMPLATE, "outputsTo": outputs}});
                let stack = DynamicObject::new(&name, &kind).data(spec);
                api.create(&PostParams::default(), &stack).await?;
            }
            groups.push(Mirror::start(api));
        }
        Ok(Self { count, groups })
    }

    /// Fails if one stalls.
    pub async fn until_ready(&mut self) -> Result<()> {
        for group in &mut self.groups {
            let stall = std::cell::OnceCell::new();
            let ended = group.until(|all| {
                let stalled = all.values().find_map(|it| holding(it, "Stalled"));
                stalled.is_some_and(|it| stall.set(it["message"].clone()).is_ok())
                    || all.values().all(|it| holding(it, "Ready").is_some())
            });
            ended.await?;
            if let Some(message) = stall.get() {
                bail!("a Stack has stalled: {message}");
            }
        }
        Ok(())
    }
}

fn holding<'a>(stack: &'a DynamicObject, kind: &str) -> Option<&'a Value> {
    let mut conditions = list(&stack.data["status"]["conditions"]).iter();
    conditions.find(|it| it["type"] == kind && it["status"] == "True")
}
