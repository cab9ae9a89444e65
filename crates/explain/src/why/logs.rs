//! Reads the end of the log of each failed container in an explanation, and the secret values to hide in it.

use std::{collections::BTreeSet, fmt::Display, time::Duration};

use console::Style;
use futures::future::join_all;
use jiff::Timestamp;
use serde::Serialize;
use tokio::{sync::OnceCell, time::timeout};
use windlass_api::secret_values::SecretValues;
use windlass_component::{components, run};
use windlass_engine::{Cluster, Object, Resource, kinds, object::entries, secret::decode};

use super::{
    Explanation, Finding,
    containers::FailedContainer,
    log_text::{self, MOST_LINES},
};
use crate::Screen;

const MOST_LOGS: usize = 5;
/// The time for a log to arrive, and then again for the Secrets.
const WITHIN: Duration = Duration::from_secs(3);
/// How a kubelet answers, with status 200, when the container has been removed.
const REMOVED: &str = "unable to retrieve container logs for ";

/// The end of a failed container's log, or the reason why it is not shown.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LogTail {
    /// The container's name.
    pub container: String,
    /// It is the log of the attempt before the container's current one.
    pub previous: bool,
    /// The kubectl command that prints the whole log.
    pub command: String,
    /// The last lines, without secret values and control characters.
    pub lines: Vec<String>,
    /// Why the lines are not shown, if they are not.
    pub unavailable: Option<String>,
}

impl LogTail {
    /// The lines to print below the pod. `help` follows them, and mostly has the command already.
    pub(super) fn notes(&self, screen: Screen, help: &str) -> Vec<String> {
        let command = &self.command;
        let title = match &self.unavailable {
            Some(why) if help.contains(command) => format!("its log is not shown: {why}"),
            Some(why) => format!("its log is not shown: {why}; try `{command}`"),
            None if self.lines.is_empty() => "its log is empty".to_owned(),
            None => "its log ends with:".to_owned(),
        };
        // The bar keeps a line of the log from passing for one of Windlass's own.
        let quote = |line: &String| screen.paint(Style::new(), format!("| {line}").trim_end());
        let mut notes = vec![screen.paint(Style::new().dim(), &title)];
        notes.extend(self.lines.iter().map(quote));
        notes
    }
}

/// Adds the logs of the first few failed containers. It hides `known`, and the secret values that the cluster has.
///
/// It cannot fail: a log that is not there in time, or whose secrets are unknown, is replaced by the reason.
pub async fn add_logs(cluster: &Cluster, explanations: &mut [Explanation], known: &SecretValues) {
    let (mut names, mut wanted) = (BTreeSet::new(), Vec::new());
    for explanation in explanations {
        let id = &explanation.finding.object.0;
        names.extend((id.kind == components().kind).then(|| id.name.clone()));
        find_failures(&mut explanation.finding, &mut wanted);
    }
    wanted.truncate(MOST_LOGS);
    names.extend(wanted.iter().filter_map(|it| it.0.component.clone()));
    let reader = &LogReader {
        cluster,
        known,
        components: names,
        stored: OnceCell::new(),
    };
    let reads = wanted.into_iter().map(|(failed, log)| async move {
        *log = Some(reader.tail(failed).await);
    });
    join_all(reads).await;
}

/// Collects each failed container, with the place for its log.
fn find_failures<'a>(
    finding: &'a mut Finding,
    found: &mut Vec<(&'a FailedContainer, &'a mut Option<LogTail>)>,
) {
    if let Some(failed) = &finding.failed {
        found.push((failed, &mut finding.log));
    }
    for cause in &mut finding.causes {
        find_failures(cause, found);
    }
}

/// Reads the logs of one report, and the secret values of its blueprints at most once.
struct LogReader<'a> {
    cluster: &'a Cluster,
    known: &'a SecretValues,
    components: BTreeSet<String>,
    stored: OnceCell<windlass_component::Result<BTreeSet<String>>>,
}

impl LogReader<'_> {
    async fn tail(&self, failed: &FailedContainer) -> LogTail {
        let (lines, unavailable) = match self.lines(failed).await {
            Ok(lines) => (lines, None),
            Err(why) => (Vec::new(), Some(why)),
        };
        LogTail {
            container: failed.name.clone(),
            previous: failed.is_previous,
            command: failed.log_command(),
            lines,
            unavailable,
        }
    }

    async fn lines(&self, failed: &FailedContainer) -> Result<Vec<String>, String> {
        let (pod, name) = (&failed.pod, &failed.name);
        let read = (self.cluster).log_tail(pod, name, failed.is_previous, MOST_LINES);
        let log = in_time(read).await?;
        if log.starts_with(REMOVED) {
            return Err("its node no longer has it".to_owned());
        }
        if log.trim().is_empty() {
            return Ok(Vec::new());
        }
        let read = async { futures::try_join!(self.pod_values(failed), self.stored_values()) };
        let (own, stored) = in_time(read)
            .await
            .map_err(|why| format!("secret values in it could not be hidden: {why}"))?;
        Ok(log_text::tail(&log, &[own, stored].concat(), self.known))
    }

    /// The values of every Secret that the pod names, provided that they are still those that the container saw.
    async fn pod_values(&self, failed: &FailedContainer) -> Result<Vec<Vec<u8>>, String> {
        let mut inputs = windlass_rollout::inputs_of_pod(&failed.pod);
        inputs.retain(|it| it.id.kind == kinds::SECRET);
        let (cluster, secrets) = (self.cluster, Resource::built_in(kinds::SECRET));
        let reads = (inputs.iter()).map(|it| cluster.get(&secrets, &it.id.namespace, &it.id.name));
        let (answers, mut values) = (join_all(reads).await, Vec::new());
        for (input, answer) in inputs.iter().zip(answers) {
            let id = &input.id;
            let secret = match answer {
                Ok(Some(secret)) => secret,
                Ok(None) if input.is_optional => continue,
                Ok(None) => return Err(format!("{id} does not exist")),
                Err(error) => return Err(format!("{id} cannot be read: {error}")),
            };
            if data_written(&secret) > failed.started() {
                return Err(format!("{id} has changed since the container started"));
            }
            values.extend(entries(&secret.0["data"]).filter_map(|it| decode(it.1.as_str()?)));
        }
        Ok(values)
    }

    async fn stored_values(&self) -> Result<Vec<Vec<u8>>, String> {
        let read = || run::secret_values(self.cluster, &self.components);
        match self.stored.get_or_init(read).await {
            Ok(values) => Ok(values.iter().map(|it| it.as_bytes().to_vec()).collect()),
            Err(error) => Err(format!("those of its blueprint cannot be read: {error}")),
        }
    }
}

async fn in_time<T, E: Display>(work: impl Future<Output = Result<T, E>>) -> Result<T, String> {
    match timeout(WITHIN, work).await {
        Ok(answer) => answer.map_err(|error| error.to_string()),
        Err(_) => Err(format!("no answer came within {} s", WITHIN.as_secs())),
    }
}

/// The latest time at which a Secret's values may have been written.
fn data_written(secret: &Object) -> Option<Timestamp> {
    let written =
        secret.last_written(|it| it["f:data"].is_object() || it["f:stringData"].is_object());
    written.max(secret.created())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_manager_of_the_data_makes_a_secret_newer() {
        let at = |hour: u8| format!("2030-01-01T0{hour}:00:00Z");
        for (field, hour) in [("f:data", 2), ("f:stringData", 2), ("f:metadata", 1)] {
            let managers = json!([{"time": at(2), "fieldsV1": {field: {}}}]);
            let metadata = json!({"creationTimestamp": at(1), "managedFields": managers});
            let written = data_written(&Object(json!({"metadata": metadata})));
            assert_eq!(written.unwrap().to_string(), at(hour));
        }
    }

    #[test]
    fn a_log_is_quoted_and_a_missing_one_names_its_command_once() {
        let notes = |lines: &[&str], unavailable: Option<&str>, help: &str| {
            let log = LogTail {
                container: "main".to_owned(),
                previous: false,
                command: "kubectl logs a".to_owned(),
                lines: lines.iter().map(|it| (*it).to_owned()).collect(),
                unavailable: unavailable.map(str::to_owned),
            };
            log.notes(Screen::default(), help).join("\n")
        };
        assert_eq!(notes(&["a", ""], None, ""), "its log ends with:\n| a\n|");
        assert_eq!(notes(&[], None, ""), "its log is empty");
        let without = "its log is not shown: no";
        assert_eq!(notes(&[], Some("no"), "see kubectl logs a"), without);
        let with = "its log is not shown: no; try `kubectl logs a`";
        assert_eq!(notes(&[], Some("no"), "raise its limit"), with);
    }
}
