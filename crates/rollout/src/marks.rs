//! The two annotations of a workload, and the pure decision to roll it.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use windlass_engine::{
    Object,
    apply::FieldPath,
    digest::{Key, sha256_hex},
};

use crate::Input;

const DIGESTS: [&str; 3] = ["metadata", "annotations", "windlass.dev/input-digests"];
const STAMP: [&str; 5] = [
    "spec",
    "template",
    "metadata",
    "annotations",
    "windlass.dev/rolled-for",
];
const FORMAT: u32 = 1;

/// The current state of one input, which is compared with its stored digest.
#[derive(Clone, Debug, PartialEq)]
pub enum InputState {
    /// A digest of its data.
    Data(String),
    /// It does not exist.
    Missing,
    /// It is not as its owner declares it, and is about to be.
    Pending(String),
    /// It is not as its owner declares it, and stays so for now.
    Drifted(String),
    /// It never causes a rollout.
    OptedOut,
}

impl InputState {
    /// What it is to pods that start now.
    pub fn as_it_is(self) -> Self {
        match self {
            Self::Pending(digest) | Self::Drifted(digest) => Self::Data(digest),
            other => other,
        }
    }
}

/// The stored digests of the inputs, as the running pods have them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Digests {
    format: u32,
    /// Tells the key. Digests under another say nothing, and must not restart anything.
    key: String,
    inputs: BTreeMap<String, String>,
    /// When a change that is being held back is rolled out, in seconds since 1970.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    due: Option<i64>,
}

/// A workload's two rollout annotations: its inputs' digests, and the stamp in its template whose change replaces the pods.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RolloutAnnotations {
    digests: Option<Digests>,
    stamp: Option<String>,
}

fn at<'a>(object: &'a Object, path: &[&str]) -> Option<&'a str> {
    path.iter().fold(&object.0, |it, key| &it[*key]).as_str()
}

/// Other keys make another input, whose first sight restarts nothing.
fn label(input: &Input) -> String {
    let mut label = format!("{}/{}", input.id.kind.kind, input.id.name);
    if let Some(keys) = &input.keys {
        label += &format!("#{:.8}", sha256_hex(json!(keys).to_string().as_bytes()));
    }
    label
}

impl RolloutAnnotations {
    /// Where they are. They are no part of what is declared.
    pub fn paths() -> [FieldPath; 2] {
        [FieldPath::of(&DIGESTS), FieldPath::of(&STAMP)]
    }

    /// Takes them off a workload.
    pub fn erase(workload: &mut Object) {
        workload.remove(&DIGESTS);
        workload.remove(&STAMP);
    }

    /// Those of a live workload.
    pub fn of(live: &Object) -> Self {
        Self {
            digests: at(live, &DIGESTS).and_then(|text| serde_json::from_str(text).ok()),
            stamp: at(live, &STAMP).map(str::to_owned),
        }
    }

    /// Those of a workload that is made again. With its old stamp, it takes back the pods that were left running.
    pub fn stamped(stamp: Option<String>) -> Self {
        Self {
            digests: None,
            stamp,
        }
    }

    /// What the pod template was last stamped with.
    pub fn stamp(&self) -> Option<&str> {
        self.stamp.as_deref()
    }

    /// These, with `other`'s digests if they have none.
    pub fn or(self, other: &Self) -> Self {
        Self {
            digests: self.digests.or(other.digests.clone()),
            ..self
        }
    }

    /// Those of a workload that has no inputs. The stamp stays, for removing it would roll the pods.
    pub fn without_inputs(self) -> Self {
        Self {
            digests: None,
            ..self
        }
    }

    /// The marks that these readings call for, and the inputs whose change that rolls out.
    pub fn next<'a>(
        &self,
        key: &Key,
        readings: &[(&'a Input, InputState)],
    ) -> (Self, Vec<&'a Input>) {
        let key_id = format!("{:.8}", key.digest(b"key"));
        let digests = self.digests.as_ref();
        let known = digests.filter(|it| it.format == FORMAT && it.key == key_id);
        let before = |input: &Input| known?.inputs.get(&label(input));
        // New pods could not start, or would have to be replaced again in a moment.
        let is_withheld = readings.iter().any(|(input, reading)| {
            matches!(reading, InputState::Pending(_))
                || (*reading == InputState::Missing && !input.is_optional)
        });
        let (mut inputs, mut changed) = (BTreeMap::new(), Vec::new());
        for (input, reading) in readings {
            let digest = match (reading, before(input)) {
                (InputState::OptedOut, _) => None,
                (InputState::Data(now), Some(before)) if now != before && !is_withheld => {
                    changed.push(*input);
                    Some(now)
                }
                (InputState::Data(now), None) => Some(now),
                (_, before) => before,
            };
            inputs.extend(digest.map(|digest| (label(input), digest.clone())));
        }
        // The old stamp goes in, so that a change back after a rollback still changes the template.
        let stamp = (!changed.is_empty())
            .then(|| key.digest(json!([self.stamp, inputs]).to_string().as_bytes()));
        let digests = (!inputs.is_empty()).then_some(Digests {
            format: FORMAT,
            key: key_id,
            inputs,
            due: None,
        });
        let stamp = stamp.or(self.stamp.clone());
        (Self { digests, stamp }, changed)
    }

    /// What to write in place of marks that roll, until `pause` has passed since the first change. Gives what is left of it.
    pub fn holding_back(&self, pause: Duration, now: Timestamp) -> Option<(Self, Duration)> {
        let latest = now.checked_add(pause).ok()?.as_second().saturating_add(1);
        let mut marks = self.clone();
        let digests = marks.digests.as_mut()?;
        let due = digests.due.map_or(latest, |due| due.min(latest));
        digests.due = Some(due);
        let left = Timestamp::from_second(due).ok()?.duration_since(now);
        let left = Duration::try_from(left).ok()?;
        (!left.is_zero()).then_some((marks, left))
    }

    /// These digests with the stamp of `present`, for pods that are replaced anyway.
    pub(crate) fn without_rollout(self, present: &Self) -> Self {
        Self {
            stamp: present.stamp.clone(),
            ..self
        }
    }

    pub(crate) fn are_on(workload: &Object) -> bool {
        at(workload, &DIGESTS).is_some()
    }

    /// A merge patch from `present` to these.
    pub(crate) fn patch(&self, present: &Self) -> Value {
        let mut patch = Object::default();
        patch.set(
            &DIGESTS,
            self.digests.as_ref().map(|it| json!(it).to_string()),
        );
        if self.stamp != present.stamp {
            patch.set(&STAMP, self.stamp.clone());
        }
        patch.0
    }

    /// Puts them on a workload that is about to be applied.
    pub fn write(&self, workload: &mut Object) {
        if let Some(digests) = &self.digests {
            workload.set(&DIGESTS, json!(digests).to_string());
        }
        if let Some(stamp) = &self.stamp {
            workload.set(&STAMP, stamp.as_str());
        }
    }
}

#[cfg(test)]
mod tests {
    use windlass_engine::{ObjectId, kinds};

    use super::*;

    /// Which of the steps roll. Each gives a required and an optional input: `-` is missing, `?` pending, `~` drifted, else data.
    fn rolls(steps: &[&str]) -> Vec<bool> {
        let input = |name, is_optional| Input {
            is_optional,
            ..Input::named(ObjectId::new(kinds::SECRET, "n", name))
        };
        let (inputs, mut workload) = (
            [input("required", false), input("optional", true)],
            Object::default(),
        );
        let step = |step: &&str| {
            let (step, key) = step.split_once(' ').unwrap_or((step, "key"));
            let reading = |letter| match letter {
                '-' => InputState::Missing,
                '?' => InputState::Pending("?".into()),
                '~' => InputState::Drifted("~".into()),
                data => InputState::Data(data.into()),
            };
            let readings: Vec<_> = inputs.iter().zip(step.chars().map(reading)).collect();
            let (template, (marks, changed)) = (
                workload.0["spec"].clone(),
                RolloutAnnotations::of(&workload).next(&Key::new(key.as_bytes()), &readings),
            );
            marks.write(&mut workload);
            assert_eq!(changed.is_empty(), workload.0["spec"] == template);
            !changed.is_empty()
        };
        steps.iter().map(step).collect()
    }

    #[test]
    fn only_a_change_of_data_rolls_and_it_rolls_once() {
        let cases: [(&[&str], &[bool]); 8] = [
            (
                &["aa", "aa", "ba", "ba", "aa"],
                &[false, false, true, false, true],
            ),
            (&["aa", "bb", "bb"], &[false, true, false]),
            (&["--", "aa", "--", "aa"], &[false; 4]),
            (&["aa", "?a", "aa"], &[false; 3]),
            (&["aa", "~a", "~b", "ab"], &[false, false, true, false]),
            (&["aa", "-b", "ab"], &[false, false, true]),
            (&["aa", "b-", "ba"], &[false, true, false]),
            (&["aa", "bb new-key", "cb new-key"], &[false, false, true]),
        ];
        for (steps, expected) in cases {
            assert_eq!(rolls(steps), expected, "{steps:?}");
        }
    }

    #[test]
    fn a_pause_is_stored_and_runs_from_the_first_change() {
        let mut workload = Object::default();
        workload.set(
            &DIGESTS,
            r#"{"format":1,"key":"k","inputs":{"Secret/a":"d"}}"#,
        );
        let left = [0, 30, 61].map(|second| {
            let now = Timestamp::from_second(second).unwrap();
            let (marks, left) =
                RolloutAnnotations::of(&workload).holding_back(Duration::from_secs(60), now)?;
            marks.write(&mut workload);
            Some(left.as_secs())
        });
        assert_eq!(left, [Some(61), Some(31), None]);
        assert_eq!(
            at(&workload, &DIGESTS),
            Some(r#"{"due":61,"format":1,"inputs":{"Secret/a":"d"},"key":"k"}"#)
        );
        assert!(workload.0["spec"].is_null());
    }
}
