//! Brings a random manifest A up, edits the object by hand, and brings B up. The result must be as a fresh create of B.
//!
//! `WINDLASS_CASES` says how many cases run, and `WINDLASS_SEED` which.

mod compare;
mod manifests;

use std::{
    collections::BTreeMap,
    env,
    io::{self, Write},
};

use fastrand::Rng;
use http::Method;
use serde_json::{Value, json};

use self::{
    compare::{Leaves, differences, leaves, replayed},
    manifests::{Choices, KINDS, Setting, model, widget_schema},
};
use crate::{harness::*, plan::changes};

/// The cases of one blueprint, each a component.
const BATCH: u64 = 50;
const EDITORS: [&str; 3] = ["kubectl-edit", "helm", "somebody"];

struct Case {
    name: String,
    rng: Rng,
    settings: Vec<Setting>,
    a: Object,
    b: Object,
    may_be_immutable: bool,
    /// What was done by hand, in words.
    edit: String,
}

impl Case {
    fn new(scene: &Scene, seed: u64) -> Self {
        let (mut rng, name) = (Rng::with_seed(seed), format!("case{seed}"));
        let (base, settings) = model(scene, rng.choice(KINDS).unwrap(), &name);
        let first = Choices::from_iter(settings.iter().map(|it| it.choose(&mut rng)));
        let (mut a, mut b, mut may_be_immutable) = (base.clone(), base, false);
        let is_mostly_fixed = settings.iter().filter(|it| it.is_immutable).count() > 1;
        for (setting, first) in settings.iter().zip(first) {
            let odds = if setting.is_immutable && is_mostly_fixed {
                40
            } else {
                2
            };
            let second = if rng.usize(..odds) == 0 {
                setting.choose(&mut rng)
            } else {
                first
            };
            may_be_immutable |= setting.is_immutable && first != second;
            setting.put(&mut a, first);
            setting.put(&mut b, second);
        }
        // Of the ways to expose a Service, only being headless is for good.
        may_be_immutable &=
            a["kind"] != "Service" || a["spec"]["clusterIP"] != b["spec"]["clusterIP"];
        let edit = String::new();
        Self {
            name,
            rng,
            settings,
            a,
            b,
            may_be_immutable,
            edit,
        }
    }

    /// Nothing, a second applier of A, or up to three changes. One that the server refuses is no edit.
    fn edit_by_hand(&mut self, cluster: &Cluster) {
        let url = format!(
            "{}?fieldManager={}",
            self.a.path(),
            self.rng.choice(EDITORS).unwrap()
        );
        let count = self.rng.usize(..5);
        if count == 4
            && cluster
                .send(Method::PATCH, &format!("{url}&force=true"), &self.a)
                .is_ok()
        {
            self.edit = format!("applied as {url}");
        }
        for _ in 0..count % 4 {
            let setting = self.rng.choice(&self.settings).unwrap();
            let choice = setting.choose(&mut self.rng);
            loop {
                let mut live = cluster.get(&self.a);
                setting.put(&mut live, choice);
                match cluster.send(Method::PUT, &url, &live) {
                    Err(kube::Error::Api(status)) if status.code == 409 => continue,
                    Ok(_) => self.edit = format!("edited as {url}"),
                    Err(_) => {}
                }
                break;
            }
        }
    }

    fn fresh(&self, cluster: &Cluster) -> Leaves {
        let twin = match self.b.text("/spec/group") {
            "" => self.b.with(json!({"metadata": {"name": "fresh"}})),
            _ => self.b.with(json!({"metadata": {"name": "gadgets.fresh.example"}, "spec": {"group": "fresh.example"}})),
        };
        let url = format!("{}?dryRun=All", twin.collection_path());
        leaves(&cluster.send(Method::POST, &url, &twin).unwrap())
    }

    /// Gives how the case ended, or what is wrong.
    fn check(
        &self,
        scene: &Scene,
        before: &Object,
        planned: Option<&Object>,
        up: &Run,
    ) -> Result<&'static str, String> {
        let record = scene.record(&self.name);
        let is_failure = |it: &Object| it["component"] == record.name() && it["state"] == "failed";
        let failure = up.events("component").into_iter().find(is_failure);
        let after = scene.cluster.get(&self.b);
        let live = leaves(&after);
        let action = planned.map_or("", |it| it.text("/action"));
        if let Some(failure) = failure {
            let is_right =
                self.may_be_immutable && failure.text("/message").contains("cannot be changed");
            return match is_right && action == "refuse" && differences(before, &after).is_empty() {
                true => Ok("refused as immutable"),
                false => Err(format!(
                    "it failed with {}, and the plan was {planned:?}",
                    failure["message"]
                )),
            };
        }
        let (declared, fresh) = (leaves(&self.b), self.fresh(&scene.cluster));
        for (path, earlier) in leaves(&self.a).iter().chain(&declared) {
            // What others have added can fill a dropped map, or rule out the default of a dropped field.
            let is_excused = !self.edit.is_empty()
                && declared.get(path).is_none_or(Value::is_null)
                && ((earlier.is_object() && !path.ends_with(']'))
                    || earlier.is_null()
                    || !live.contains_key(path));
            // These maps also hold the keys that are not compared.
            let is_emptied = (path.ends_with(".labels") || path.ends_with(".annotations"))
                && !declared.contains_key(path)
                && !live.keys().any(|it| it.starts_with(&format!("{path}.")));
            if live.get(path) != fresh.get(path) && !is_excused && !is_emptied {
                return Err(format!(
                    "{path} is {:?}, and not {:?}",
                    live.get(path),
                    fresh.get(path)
                ));
            }
        }
        let foretold = replayed(before, planned.map_or(&[][..], |it| it.list("/fields")))?;
        let differing = differences(&foretold, &after);
        let has_written = !up.sent(writing(&self.b)).is_empty();
        let is_as_planned = differing.is_empty()
            && planned
                .is_none_or(|it| it["unknown"].is_null() && action == "change" && has_written);
        match is_as_planned {
            true if self.edit.is_empty() => Ok("applied"),
            true => Ok("applied over an edit"),
            false => Err(format!(
                "it is not as planned, in {differing:?}; the plan was {planned:?}"
            )),
        }
    }
}

/// Gives the outcome of each case.
fn run_batch(seeds: impl Iterator<Item = u64>) -> Vec<Result<&'static str, String>> {
    let scene = Scene::new();
    let mut crd = scene.new_kind().crd();
    crd.0["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "properties": {"spec": widget_schema()}});
    scene.cluster.create(&crd);
    scene.cluster.until(&crd, |it| it.is("Established"));
    let mut cases = Vec::from_iter(seeds.map(|seed| Case::new(&scene, seed)));
    let declare = |cases: &[Case], manifest: fn(&Case) -> &Object| {
        let one = |it: &Case| component(&it.name, &[manifest(it)]).set("wait", false);
        scene.declare(&Vec::from_iter(cases.iter().map(one)));
    };
    declare(&cases, |it| &it.a);
    scene.up(&[]).succeeds().hush();
    cases
        .iter_mut()
        .for_each(|it| it.edit_by_hand(&scene.cluster));
    let before = Vec::from_iter(cases.iter().map(|it| scene.cluster.get(&it.a)));

    declare(&cases, |it| &it.b);
    let mut plan = scene.run(&["plan", "files", "-o", "json"]);
    let planned = changes(&plan.ended().sent_no(Request::is_write).events("preview")[0]);
    let mut up = scene.up(&[]);
    up.ended();
    let check = |(case, before): (&Case, &Object)| {
        let planned = planned
            .iter()
            .find(|it| it["object"]["name"] == case.b.name());
        case.check(&scene, before, planned, &up)
    };
    let outcomes = Vec::from_iter(cases.iter().zip(&before).map(check));
    let mut again = scene.up(&[]);
    again.ended();
    let conclude = |((case, before), outcome): ((&Case, &Object), Result<&'static str, String>)| {
        let is_own = |it: &Request| it.is_about(&case.b) || it.is_about(&scene.record(&case.name));
        let writes = again.sent(|it| it.is_write() && is_own(it));
        scene.cluster.delete(&case.b);
        let outcome = match outcome {
            Ok(how) if how.starts_with("applied") && !writes.is_empty() => {
                Err(format!("a second up sent {writes:?}"))
            }
            outcome => outcome,
        };
        let before = before.with(json!({"status": null, "metadata": {"managedFields": null}}));
        outcome.map_err(|why| {
            format!(
                "{}: {why}\n  A: {}\n  {}: {}\n  B: {}",
                case.name, case.a.0, case.edit, before.0, case.b.0
            )
        })
    };
    let outcomes = Vec::from_iter(cases.iter().zip(&before).zip(outcomes).map(conclude));
    for run in [&mut plan, &mut up, &mut again] {
        run.hush();
    }
    outcomes
}

#[test]
fn up_leaves_each_declared_or_dropped_field_as_a_fresh_create_would() {
    let number = |name, default| env::var(name).map_or(default, |it| it.parse().unwrap());
    let (first, count): (u64, u64) = (number("WINDLASS_SEED", 0), number("WINDLASS_CASES", BATCH));
    let starts = (first..first + count).step_by(BATCH as usize);
    let outcomes = starts.flat_map(|it| run_batch(it..(it + BATCH).min(first + count)));
    let (mut tally, mut failures) = (BTreeMap::<&str, usize>::new(), Vec::new());
    for outcome in outcomes {
        *tally
            .entry(*outcome.as_ref().unwrap_or(&"wrong"))
            .or_default() += 1;
        failures.extend(outcome.err());
    }
    // Past the capture, which shows only the output of a test that has failed.
    writeln!(io::stdout().lock(), "{count} cases: {tally:?}").unwrap();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// A port whose protocol was edited, a dropped `clusterIP: None` that Helm holds, and a text that was made a map.
#[test]
fn rare_cases_come_out_right() {
    let outcomes = run_batch([375, 589, 529, 1001, 816].into_iter());
    let failures = Vec::from_iter(outcomes.into_iter().filter_map(Result::err));
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
