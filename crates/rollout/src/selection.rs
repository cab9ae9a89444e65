//! Reads Reloader's annotations, which select the ConfigMaps and Secrets that roll a workload.

use std::{collections::BTreeMap, time::Duration};

use regex::{Regex, RegexBuilder};
use serde_json::Value;
use windlass_engine::{
    GoDuration, GroupKind, Object, ObjectId, Resource, Result,
    cluster::Query,
    kinds::{self, CONFIG_MAP, SECRET},
    watch::Observer,
};

use crate::{
    Input,
    inputs::{inputs_of, is_opted_out, referenced, template},
};

const AUTO: &str = "reloader.stakater.com/auto";
const SEARCH: &str = "reloader.stakater.com/search";
const PAUSE_PERIOD: &str = "deployment.reloader.stakater.com/pause-period";
/// A user's pattern is compiled in the operator.
const PATTERN_BYTES: usize = 1 << 20;

/// The annotations for one kind of source.
struct Annotations {
    kind: GroupKind,
    auto: &'static str,
    reload: &'static str,
    exclude: &'static str,
}

static ANNOTATIONS: [Annotations; 2] = [
    Annotations {
        kind: CONFIG_MAP,
        auto: "configmap.reloader.stakater.com/auto",
        reload: "configmap.reloader.stakater.com/reload",
        exclude: "configmaps.exclude.reloader.stakater.com/reload",
    },
    Annotations {
        kind: SECRET,
        auto: "secret.reloader.stakater.com/auto",
        reload: "secret.reloader.stakater.com/reload",
        exclude: "secrets.exclude.reloader.stakater.com/reload",
    },
];

impl Annotations {
    /// The annotations that trigger: the workload's, else its template's.
    fn triggers<'a>(&self, workload: &'a Object) -> Option<&'a Value> {
        let both = [&workload.0, template(workload)].map(|it| &it["metadata"]["annotations"]);
        let keys = [AUTO, SEARCH, self.auto, self.reload];
        both.into_iter()
            .find(|it| keys.iter().any(|key| !it[key].is_null()))
    }
}

/// The sources that roll one workload.
#[derive(Default)]
pub struct Selection {
    inputs: BTreeMap<ObjectId, Input>,
    patterns: Vec<(GroupKind, Regex)>,
    excluded: Vec<ObjectId>,
    namespace: String,
    /// What is wrong with the annotations. The rest still counts.
    pub faults: Vec<String>,
}

fn items(list: Option<&str>) -> impl Iterator<Item = &str> {
    let items = list.unwrap_or_default().split(',').map(str::trim);
    items.filter(|it| !it.is_empty())
}

/// Go's `strconv.ParseBool`.
fn is_true(value: &Value) -> bool {
    matches!(
        value.as_str(),
        Some("1" | "t" | "T" | "true" | "TRUE" | "True")
    )
}

/// How long a Deployment's changes are collected before it rolls.
pub fn pause_period(workload: &Object) -> Option<Duration> {
    let period = workload
        .annotation(PAUSE_PERIOD)
        .filter(|_| workload.is(&kinds::DEPLOYMENT))?;
    Some(period.parse::<GoDuration>().ok()?.0).filter(|it| !it.is_zero())
}

impl Selection {
    /// Whether a workload has any annotation that triggers.
    pub(crate) fn is_asked_for(workload: &Object) -> bool {
        ANNOTATIONS.iter().any(|it| it.triggers(workload).is_some()) && !is_opted_out(workload)
    }

    /// What the annotations select, and nothing else.
    pub fn annotated(workload: &Object) -> Self {
        match Self::is_asked_for(workload) {
            true => Self::new(workload, referenced(workload), false),
            false => Self::default(),
        }
    }

    /// All that a Deployment, StatefulSet or DaemonSet uses, with what the annotations add and exclude.
    pub fn all_used(workload: &Object) -> Self {
        match kinds::is_long_running(workload) && !is_opted_out(workload) {
            true => Self::new(workload, inputs_of(workload), true),
            false => Self::default(),
        }
    }

    /// Whether nothing can be selected.
    pub fn is_empty(&self) -> bool {
        self.inputs.is_empty() && self.patterns.is_empty()
    }

    fn new(workload: &Object, used: Vec<Input>, takes_all: bool) -> Self {
        let mut selection = Self {
            namespace: workload.namespace().to_owned(),
            ..Self::default()
        };
        for names in &ANNOTATIONS {
            let id = |name: &str| ObjectId::new(names.kind.clone(), workload.namespace(), name);
            let triggers = names.triggers(workload).unwrap_or(&Value::Null);
            let excluded = items(workload.annotation(names.exclude));
            selection.excluded.extend(excluded.map(id));
            for item in items(triggers[names.reload].as_str()) {
                selection.add_named(id(item), names.reload);
            }
            let is_auto = takes_all || is_true(&triggers[AUTO]) || is_true(&triggers[names.auto]);
            for input in used.iter().filter(|it| it.id.kind == names.kind) {
                let is_certain = is_auto || selection.is_named(&input.id);
                if is_certain || triggers[SEARCH] == "true" {
                    let input = Input {
                        needs_match: !is_certain,
                        ..input.clone()
                    };
                    selection.inputs.insert(input.id.clone(), input);
                }
            }
        }
        let period = workload.annotation(PAUSE_PERIOD);
        if let Some(Err(fault)) = period.map(str::parse::<GoDuration>) {
            selection.faults.push(format!("{PAUSE_PERIOD}: {fault}"));
        }
        selection
    }

    /// A plain name stays an input while its source is missing, so that one made again with other data rolls.
    fn add_named(&mut self, id: ObjectId, annotation: &str) {
        let name = &id.name;
        let is_plain = |also: &str| {
            name.chars()
                .all(|it| it.is_ascii_alphanumeric() || also.contains(it))
        };
        if !is_plain("-") {
            let mut pattern = RegexBuilder::new(&format!("^(?:{name})$"));
            match pattern.size_limit(PATTERN_BYTES).build() {
                Ok(pattern) => self.patterns.push((id.kind.clone(), pattern)),
                Err(_) => self.faults.push(format!(
                    "{annotation}: {name:?} is not a regular expression"
                )),
            }
        }
        if is_plain("-.") {
            self.inputs.insert(id.clone(), Input::named(id));
        }
    }

    fn is_named(&self, id: &ObjectId) -> bool {
        let matches =
            |(kind, pattern): &(GroupKind, Regex)| *kind == id.kind && pattern.is_match(&id.name);
        self.inputs.contains_key(id) || self.patterns.iter().any(matches)
    }

    /// The inputs now. Patterns are matched against what the namespace holds.
    pub async fn inputs(&self, observer: &Observer) -> Result<Vec<Input>> {
        let mut present = Vec::new();
        let has_pattern =
            |it: &&Annotations| self.patterns.iter().any(|(kind, _)| *kind == it.kind);
        for names in ANNOTATIONS.iter().filter(has_pattern) {
            let query = Query::all(&Resource::built_in(names.kind.clone())).within(&self.namespace);
            let view = observer.view(&query.metadata()).await?;
            present.extend(view.all().iter().map(|it| it.id()));
        }
        Ok(self.among(present))
    }

    fn among(&self, present: Vec<ObjectId>) -> Vec<Input> {
        let mut inputs = self.inputs.clone();
        for id in present.into_iter().filter(|it| self.is_named(it)) {
            inputs.entry(id.clone()).or_insert(Input::named(id));
        }
        inputs.retain(|id, _| !self.excluded.contains(id));
        inputs.into_values().collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// It uses the ConfigMap `used` and the Secret `key`. A `?` marks what needs a match.
    fn selected(own: Value, of_template: Value, select: fn(&Object) -> Selection) -> String {
        let pod = json!({"volumes": [{"configMap": {"name": "used"}}, {"secret": {"secretName": "key"}}]});
        let workload = Object(json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"annotations": own},
            "spec": {"template": {"metadata": {"annotations": of_template}, "spec": pod}},
        }));
        let present =
            ["used", "app-1", "my-app-1", "other"].map(|it| ObjectId::new(CONFIG_MAP, "", it));
        let selection = select(&workload);
        let inputs = selection.among(present.into()).into_iter();
        let names = inputs.map(|it| it.id.name + if it.needs_match { "?" } else { "" });
        Vec::from_iter(names.chain(selection.faults.iter().map(|_| "!".into()))).join(" ")
    }

    #[test]
    fn each_annotation_selects_what_it_does_in_reloader() {
        let [maps, secrets] = &ANNOTATIONS;
        for (own, of_template, expected) in [
            (json!({}), json!({}), ""),
            (json!({AUTO: "true"}), json!({}), "used key"),
            (json!({AUTO: "T"}), json!({}), "used key"),
            (json!({AUTO: "yes"}), json!({}), ""),
            (json!({maps.auto: "1"}), json!({}), "used"),
            (json!({secrets.auto: "true"}), json!({}), "key"),
            (json!({SEARCH: "true"}), json!({}), "used? key?"),
            (
                json!({SEARCH: "true", maps.reload: "us.*"}),
                json!({}),
                "used key?",
            ),
            (
                json!({AUTO: "false", maps.reload: " gone , app-.*,"}),
                json!({}),
                "app-1 gone",
            ),
            (json!({maps.reload: "app-1|use"}), json!({}), "app-1"),
            (json!({maps.reload: "(,other"}), json!({}), "other !"),
            (
                json!({AUTO: "true", maps.reload: "other", maps.exclude: "other, used"}),
                json!({}),
                "key",
            ),
            (
                json!({}),
                json!({AUTO: "true", maps.exclude: "used"}),
                "used key",
            ),
            (json!({maps.auto: "false"}), json!({AUTO: "true"}), "key"),
            (
                json!({AUTO: "true", PAUSE_PERIOD: "soon"}),
                json!({}),
                "used key !",
            ),
            (
                json!({AUTO: "true", "windlass.dev/rollout": "disabled"}),
                json!({}),
                "",
            ),
        ] {
            assert_eq!(
                selected(own.clone(), of_template, Selection::annotated),
                expected,
                "{own}"
            );
        }
        let own = json!({maps.reload: "other", secrets.exclude: "key"});
        assert_eq!(selected(own, json!({}), Selection::all_used), "other used");
    }
}
