//! The two annotations of a workload, and the pure decision to roll it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;
use windlass_engine::{Object, apply::FieldPath, digest::Key};

use crate::Input;

const SEEN: [&str; 3] = ["metadata", "annotations", "windlass.dev/input-digests"];
const STAMP: [&str; 5] = [
    "spec",
    "template",
    "metadata",
    "annotations",
    "windlass.dev/rolled-for",
];
const FORMAT: u32 = 1;

/// What is known of one input now.
#[derive(Clone, Debug, PartialEq)]
pub enum Reading {
    /// A digest of its data.
    Data(String),
    /// It does not exist.
    Missing,
    /// It is not as its owner declares it, and is about to be.
    Unsettled(String),
    /// It is not as its owner declares it, and stays so for now.
    Adrift(String),
    /// It never causes a rollout.
    OptedOut,
}

impl Reading {
    /// What it is to pods that start now.
    pub fn as_it_is(self) -> Self {
        match self {
            Self::Unsettled(digest) | Self::Adrift(digest) => Self::Data(digest),
            other => other,
        }
    }
}

/// The digests of the inputs as the pods have them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Seen {
    format: u32,
    /// Tells the key. Digests under another say nothing, and must not restart anything.
    key: String,
    inputs: BTreeMap<String, String>,
}

/// What a workload carries for its rollouts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Marks {
    seen: Option<Seen>,
    stamp: Option<String>,
}

fn at<'a>(object: &'a Object, path: &[&str]) -> Option<&'a str> {
    path.iter()
        .fold(&object.0, |value, key| &value[*key])
        .as_str()
}

fn label(input: &Input) -> String {
    format!("{}/{}", input.id.kind.kind, input.id.name)
}

impl Marks {
    /// Where they are. They are no part of what is declared.
    pub fn paths() -> [FieldPath; 2] {
        [FieldPath::of(&SEEN), FieldPath::of(&STAMP)]
    }

    /// Those of a live workload.
    pub fn of(live: &Object) -> Self {
        Self {
            seen: at(live, &SEEN).and_then(|text| serde_json::from_str(text).ok()),
            stamp: at(live, &STAMP).map(str::to_owned),
        }
    }

    /// Those of a workload that is made again. With its old stamp, it takes back the pods that were left running.
    pub fn stamped(stamp: Option<String>) -> Self {
        Self { seen: None, stamp }
    }

    /// What the pod template was last stamped with.
    pub fn stamp(&self) -> Option<&str> {
        self.stamp.as_deref()
    }

    /// These, with `other`'s digests if they have none.
    pub fn or(self, other: &Self) -> Self {
        Self {
            seen: self.seen.or(other.seen.clone()),
            ..self
        }
    }

    /// Those of a workload that has no inputs. The stamp stays, for removing it would roll the pods.
    pub fn without_inputs(self) -> Self {
        Self { seen: None, ..self }
    }

    /// The marks that these readings call for, and the inputs whose change that rolls out.
    pub fn next<'a>(&self, key: &Key, readings: &[(&'a Input, Reading)]) -> (Self, Vec<&'a Input>) {
        let key_id = format!("{:.8}", key.digest(b"key"));
        let known = self
            .seen
            .as_ref()
            .filter(|seen| seen.format == FORMAT && seen.key == key_id);
        let before = |input: &Input| known?.inputs.get(&label(input));
        // New pods could not start, or would have to be replaced again in a moment.
        let is_withheld = readings.iter().any(|(input, reading)| {
            matches!(reading, Reading::Unsettled(_))
                || (*reading == Reading::Missing && !input.is_optional)
        });
        let (mut inputs, mut changed) = (BTreeMap::new(), Vec::new());
        for (input, reading) in readings {
            let digest = match (reading, before(input)) {
                (Reading::OptedOut, _) => None,
                (Reading::Data(now), Some(before)) if now != before && !is_withheld => {
                    changed.push(*input);
                    Some(now)
                }
                (Reading::Data(now), None) => Some(now),
                (_, before) => before,
            };
            inputs.extend(digest.map(|digest| (label(input), digest.clone())));
        }
        // The old stamp goes in, so that a change back after a rollback still changes the template.
        let stamp = (!changed.is_empty())
            .then(|| key.digest(json!([self.stamp, inputs]).to_string().as_bytes()));
        let seen = (!inputs.is_empty()).then_some(Seen {
            format: FORMAT,
            key: key_id,
            inputs,
        });
        (
            Self {
                seen,
                stamp: stamp.or(self.stamp.clone()),
            },
            changed,
        )
    }

    /// Puts them on a workload that is about to be applied.
    pub fn write(&self, workload: &mut Object) {
        if let Some(seen) = &self.seen {
            workload.set(&SEEN, json!(seen).to_string());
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

    /// Which of the steps roll. Each gives a required and an optional input: `-` is missing, `?` unsettled, `~` adrift, else data.
    fn rolls(steps: &[&str]) -> Vec<bool> {
        let input = |name, is_optional| Input {
            id: ObjectId::new(kinds::SECRET, "n", name),
            is_optional,
        };
        let (inputs, mut workload) = (
            [input("required", false), input("optional", true)],
            Object::default(),
        );
        let step = |step: &&str| {
            let (step, key) = step.split_once(' ').unwrap_or((step, "key"));
            let reading = |letter| match letter {
                '-' => Reading::Missing,
                '?' => Reading::Unsettled("?".into()),
                '~' => Reading::Adrift("~".into()),
                data => Reading::Data(data.into()),
            };
            let readings: Vec<_> = inputs.iter().zip(step.chars().map(reading)).collect();
            let (template, (marks, changed)) = (
                workload.0["spec"].clone(),
                Marks::of(&workload).next(&Key::new(key.as_bytes()), &readings),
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
}
