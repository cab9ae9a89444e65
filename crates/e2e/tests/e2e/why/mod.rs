//! `why` finds the object at the root of each kind of trouble.

mod deletion;
mod kinds;
mod logs;
mod namespaces;
mod runs;
mod workloads;

use crate::harness::*;

impl Scene {
    /// Asks until the chain ends at `root`, as `Kind/name` or the start of that, and says all of `words`.
    #[track_caller]
    pub fn assert_why(&self, object: &str, root: &str, words: &[&str]) -> Object {
        eventually(&format!("{object} was traced to {root}"), || {
            let mut run = self.run(&["why", object, "-o", "json"]);
            let answer = run.succeeds().events("why").remove(0);
            let says_all = words.iter().all(|it| answer.0.to_string().contains(it));
            (roots(&answer).iter().any(|it| it.starts_with(root)) && says_all).then_some(answer)
        })
    }
}

fn roots(answer: &Object) -> Vec<String> {
    let spell = |it: &serde_json::Value| {
        format!(
            "{}/{}",
            it["kind"].as_str().unwrap(),
            it["name"].as_str().unwrap()
        )
    };
    answer.list("/roots").iter().map(spell).collect()
}
