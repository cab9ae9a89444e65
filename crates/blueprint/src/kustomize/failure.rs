//! Turns kustomize's complaint into a diagnostic that holds no Secret's value.

use std::{collections::HashMap, process::ExitStatus};

use windlass_engine::{
    kinds,
    secret::{self, Redactor},
};

use super::walk::Plan;
use crate::{
    diagnostic::{Place, Report},
    yaml::Node,
};

const LONGEST_MESSAGE: usize = 600;

pub fn explain(
    complaint: &str,
    status: ExitStatus,
    plan: &Plan,
    place: &Place,
    report: &mut Report,
) {
    if complaint.contains("already registered id") && name_duplicates(complaint, plan, report) {
        return;
    }
    let lines: Vec<&str> = complaint
        .lines()
        .filter(|line| !line.starts_with("# Warning"))
        // What follows a panic's message is its stack.
        .take_while(|line| !line.starts_with("goroutine "))
        .map(str::trim)
        .collect();
    let joined = lines.join(" ");
    let cause = redactor(plan).redact(&without_dumps(without_heading(&joined)));
    // Go wraps errors from the outside in, so the cause comes last.
    let skipped = cause.chars().count().saturating_sub(LONGEST_MESSAGE);
    let cause = match skipped {
        _ if cause.is_empty() => status.to_string(),
        0 => cause,
        _ => format!("…{}", cause.chars().skip(skipped).collect::<String>()),
    };
    let place = blamed(&joined, plan).unwrap_or(place);
    report.error(place, format!("kustomize failed: {cause}"));
}

/// Each program has its own, and some builds of kubectl write a whole line of a log.
fn without_heading(text: &str) -> &str {
    match text.split_once("\"command failed\" err=") {
        Some((_, logged)) => logged.trim_matches(['<', '>', '"', ' ']),
        None => text
            .trim_start_matches("Error: ")
            .trim_start_matches("error: "),
    }
}

/// Kustomize prints whole objects and patches, in Go's syntax, as YAML or as JSON.
fn without_dumps(text: &str) -> String {
    let mut text = text.to_owned();
    for (open, close) in [("[patch: \"", "\"]"), ("config: `", "`"), ("{", "}")] {
        if let (Some(start), Some(end)) = (text.find(open), text.rfind(close))
            && start + open.len() <= end
        {
            text.replace_range(start + open.len()..end, "…");
        }
    }
    text
}

/// The patch whose target kustomize could not find.
fn blamed<'a>(complaint: &str, plan: &'a Plan) -> Option<&'a Place> {
    let mut patches = plan.instructions.iter();
    let patch = patches.find(|patch| {
        let name = patch.get("metadata").map_or("", |it| it.text_of("name"));
        !name.is_empty() && is_named(complaint, patch.text_of("kind"), name)
    });
    patch.map(|patch| &patch.place)
}

/// Kustomize writes an object as `Kind.version.group/name.namespace`.
fn is_named(complaint: &str, kind: &str, name: &str) -> bool {
    complaint.contains(&format!("{kind}.")) && complaint.contains(&format!("/{name}."))
}

fn name_duplicates(complaint: &str, plan: &Plan, report: &mut Report) -> bool {
    let (errors, mut seen) = (report.error_count(), HashMap::new());
    for item in &plan.items {
        let id = item.object.id();
        if is_named(complaint, &id.kind.kind, &id.name)
            && let Some(first) = seen.insert(id.clone(), &item.node.place)
        {
            let message = format!("{id} is declared twice: here and at {first}");
            report.error(&item.node.place, message);
        }
    }
    report.error_count() > errors
}

fn redactor(plan: &Plan) -> Redactor {
    let mut redactor = Redactor::default();
    let secrets = plan.items.iter().filter(|it| it.object.is(&kinds::SECRET));
    for node in secrets.map(|item| &item.node).chain(&plan.instructions) {
        learn(node, false, &mut redactor);
    }
    for content in plan.secret_files.iter().filter_map(|it| plan.files.get(it)) {
        for line in String::from_utf8_lossy(content).lines() {
            learn_text(line, &mut redactor);
        }
    }
    redactor
}

/// Learns whatever stands where a Secret, a patch to one or a generator would have a value.
fn learn(node: &Node, is_value: bool, redactor: &mut Redactor) {
    if is_value {
        learn_text(node.text(), redactor);
    }
    node.items()
        .iter()
        .for_each(|item| learn(item, is_value, redactor));
    for (key, value) in node.entries() {
        let holds_values = matches!(
            key.text(),
            "data" | "stringData" | "value" | "literals" | "valuesInline"
        );
        learn(value, is_value || holds_values, redactor);
    }
}

fn learn_text(text: &str, redactor: &mut Redactor) {
    redactor.learn(text.as_bytes());
    redactor.learn(text.split_once('=').unwrap_or_default().1.as_bytes());
    redactor.learn(&secret::decode(text).unwrap_or_default());
}
