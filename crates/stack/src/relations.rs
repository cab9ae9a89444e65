//! Tells a blueprint how to order a Stack among the other objects, and how to wait for it.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use windlass_engine::{
    Object, ObjectId,
    digest::sha256_hex,
    kinds,
    object::text,
    order::{backing::Backing, runs_controller},
};

use crate::{ApiGroup, annotations, references, secrecy};

/// The annotations that can end a stall. A change of one raises no generation.
const ANNOTATIONS: [&str; 3] = [
    annotations::RETRY,
    annotations::ADOPT,
    annotations::SKIP_RESOURCES,
];
const ANNOTATIONS_KEY: &str = "annotations";

/// The [`Backing`] implementation for the Stacks of both API groups.
pub struct Stacks;

impl Backing for Stacks {
    fn covers(&self, kind: (&str, &str)) -> bool {
        ApiGroup::ALL.iter().any(|it| it.kind().parts() == kind)
    }

    fn reads(&self, stack: &Object) -> Vec<ObjectId> {
        references::reads(stack)
    }

    fn writes(&self, stack: &Object) -> Vec<ObjectId> {
        references::writes(stack)
    }

    fn has_written(&self, stack: &Object, output: &Object) -> bool {
        let version = secrecy::recorded_version(stack, output.name());
        if let Some(version) = version.filter(|_| output.is(&kinds::SECRET)) {
            return version == output.resource_version();
        }
        let outputs = &stack.0["status"]["outputs"];
        let holds = |key: &str, name: &str| {
            let (held, wanted) = (output.0["data"][key].as_str(), text(&outputs[name]));
            match output.is(&kinds::SECRET) {
                true => held == Some(&STANDARD.encode(wanted)),
                false => held == Some(wanted),
            }
        };
        let target = &stack.0["spec"]["outputsTo"];
        let is_declared = target["name"] == output.name() && target["kind"] == output.0["kind"];
        let keys = target["keys"].as_object();
        match keys.filter(|keys| is_declared && !keys.is_empty()) {
            Some(keys) => keys.iter().all(|(key, name)| holds(key, text(name))),
            None => (outputs.as_object().into_iter().flatten()).all(|(name, _)| holds(name, name)),
        }
    }

    fn text_fields(&self) -> &'static [&'static str] {
        &["template", "parameters", "tags"]
    }

    fn is_controller(&self, workload: &Object) -> bool {
        runs_controller(workload, "stack", "cloudformation-operator")
    }

    fn without_controller(&self) -> &'static str {
        "a Stack needs a running Windlass operator with the stack controller (`windlass install`, or `windlass sandbox up --aws`)"
    }

    fn remedy(&self, stack: &Object) -> Option<String> {
        let reason = stack.condition("Stalled")?.reason();
        (reason.ends_with("Failed") || reason == "Rejected").then(|| {
            "change its template or parameters; if the cause lies in AWS, mend that and give the annotation windlass.dev/retry a new value".to_owned()
        })
    }

    fn loss(&self, stack: &Object) -> Option<String> {
        let is_foreign = (stack.condition("Ready")).is_some_and(|it| it.reason() == "NotOwned");
        if is_foreign || stack.text("/spec/deletionPolicy") == "Retain" {
            return None;
        }
        let what = match stack.text("/status/stackID") {
            // The finalizer is stored before any request, so without it AWS has nothing.
            "" if !ApiGroup::of(stack).is_some_and(|it| it.has_finalizer(stack)) => return None,
            "" => "its CloudFormation stack, if it has one by then,",
            id => id,
        };
        let resources = stack.list("/status/resources").iter();
        let mut types = Vec::from_iter(resources.map(|it| text(&it["type"])));
        types.sort_unstable();
        types.dedup();
        Some(match types.join(", ").as_str() {
            "" => format!("{what} is deleted with its AWS resources"),
            types => format!("{what} is deleted with its AWS resources ({types})"),
        })
    }

    fn is_same(&self, live: &Object, other: &Object) -> bool {
        let id = live.text("/status/stackID");
        // arn:aws:cloudformation:REGION:ACCOUNT:stack/NAME/UUID
        let (Some(region), Some(name)) = (id.split(':').nth(3), id.split('/').nth(1)) else {
            return false;
        };
        let other_name = match other.text("/spec/stackName") {
            "" => ApiGroup::of(other).map(|it| it.default_stack_name(other)),
            given => Some(given.to_owned()),
        };
        match other.text("/status/stackID") {
            "" => {
                other_name.as_deref() == Some(name)
                    && ["", region].contains(&other.text("/spec/region"))
            }
            other_id => other_id == id,
        }
    }

    fn is_behind(&self, stack: &Object) -> bool {
        recorded(stack, ANNOTATIONS_KEY).is_some_and(|seen| seen != annotations_version(stack))
    }

    fn is_behind_source(&self, stack: &Object, source: &Object) -> bool {
        let Some(seen) = recorded(stack, &key(&source.id())) else {
            return false;
        };
        let now = version(source);
        match (
            ApiGroup::of(source),
            seen.parse::<u64>(),
            now.parse::<u64>(),
        ) {
            // The controller may have read a later version than the one given.
            (None, Ok(seen), Ok(now)) => seen < now,
            _ => seen != now,
        }
    }
}

/// `status.observedSources` for a Stack whose sources were read as given. `None` stands for a missing one.
pub fn observed<'a>(
    stack: &Object,
    sources: impl IntoIterator<Item = (ObjectId, Option<&'a Object>)>,
) -> BTreeMap<String, String> {
    (sources.into_iter())
        .map(|(id, source)| (key(&id), source.map(version).unwrap_or_default()))
        .chain([(ANNOTATIONS_KEY.to_owned(), annotations_version(stack))])
        .collect()
}

fn recorded<'a>(stack: &'a Object, key: &str) -> Option<&'a str> {
    stack.0["status"]["observedSources"][key].as_str()
}

fn key(source: &ObjectId) -> String {
    format!("{}/{}", source.kind.kind, source.name)
}

/// A Stack counts by its outputs: by resource version, two that read each other would write for ever.
fn version(source: &Object) -> String {
    if ApiGroup::of(source).is_none() {
        return source.resource_version().to_owned();
    }
    let public = &source.0["status"]["outputs"];
    match secrecy::recorded_version(source, &secrecy::store_of(source).name) {
        Some(secret) => digest(&json!([public, secret])),
        None => digest(public),
    }
}

fn annotations_version(stack: &Object) -> String {
    digest(&json!(ANNOTATIONS.map(|it| stack.annotation(it))))
}

fn digest(value: &Value) -> String {
    format!("{:.12}", sha256_hex(value.to_string().as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stack(mut body: Value) -> Object {
        body["apiVersion"] = ApiGroup::Linki.kind().api_version("v1alpha1").into();
        body["kind"] = "Stack".into();
        Object(body)
    }

    #[test]
    fn only_an_operator_with_the_stack_controller_counts() {
        for (image, args, expected) in [
            ("r.example/windlass:1", "operator", true),
            (
                "r.example/windlass:1",
                "operator --controllers=component,stack",
                true,
            ),
            (
                "r.example/ops:1",
                "/bin/windlass operator --controllers stack",
                true,
            ),
            (
                "r.example/aws-cloudformation-operator:1",
                "--leader-elect",
                true,
            ),
            (
                "r.example/windlass:1",
                "operator --controllers component",
                false,
            ),
            ("r.example/windlass:1", "agent", false),
            ("r.example/windlass/other:1", "operator", false),
        ] {
            let container = json!({"image": image, "args": Vec::from_iter(args.split(' '))});
            let pod = json!({"spec": {"containers": [container]}});
            let workload = Object(json!({"spec": {"template": pod}}));
            assert_eq!(Stacks.is_controller(&workload), expected, "{image} {args}");
        }
    }

    #[test]
    fn a_loss_is_named_unless_the_stack_is_retained_or_was_never_asked_for() {
        let status = json!({"stackID": "arn:1", "resources": [{"type": "AWS::S3::Bucket"}]});
        let loss = Stacks.loss(&stack(json!({"status": status}))).unwrap();
        assert!(loss.contains("arn:1") && loss.contains("AWS::S3::Bucket"));
        let requested = json!({"metadata": {"finalizers": [ApiGroup::Linki.finalizer()]}});
        assert!(Stacks.loss(&stack(requested)).is_some());
        let retained = json!({"spec": {"deletionPolicy": "Retain"}, "status": status});
        assert_eq!(Stacks.loss(&stack(retained)), None);
        assert_eq!(Stacks.loss(&stack(json!({}))), None);
    }

    #[test]
    fn a_stack_is_the_same_by_its_id_or_else_by_its_name_and_region() {
        let id = |region: &str| format!("arn:aws:cloudformation:{region}:1:stack/queue/abc");
        let live = stack(json!({"status": {"stackID": id("eu-west-1")}}));
        let named = json!({"stackName": "queue"});
        for (other, is_same) in [
            (json!({"spec": named}), true),
            (json!({"metadata": {"name": "queue"}}), true),
            (json!({"metadata": {"name": "other"}}), false),
            (
                json!({"spec": {"stackName": "queue", "region": "us-east-1"}}),
                false,
            ),
            (
                json!({"spec": named, "status": {"stackID": id("us-east-1")}}),
                false,
            ),
        ] {
            assert_eq!(
                Stacks.is_same(&live, &stack(other.clone())),
                is_same,
                "{other}"
            );
        }
    }

    #[test]
    fn a_status_is_behind_only_what_changed_after_it() {
        let map = |version: &str| {
            let metadata = json!({"name": "c", "resourceVersion": version});
            Object(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}))
        };
        let network = |vpc: &str| stack(json!({"status": {"outputs": {"Vpc": vpc}}}));
        let (read, mut reader) = ([map("10"), network("a")], stack(json!({})));
        let seen = observed(&reader, read.iter().map(|it| (it.id(), Some(it))));
        reader.set(&["status", "observedSources"], json!(seen));
        let sources = [map("9"), map("10"), map("11"), network("a"), network("b")];
        let behind = sources.map(|it| Stacks.is_behind_source(&reader, &it));
        assert_eq!(behind, [false, false, true, false, true]);
        assert!(!Stacks.is_behind(&reader));
        reader.set_annotation("windlass.dev/retry", "1");
        assert!(Stacks.is_behind(&reader));
    }
}
