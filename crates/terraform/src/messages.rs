//! Parses the lines that Terraform prints with `-json`.

use serde_json::Value;

/// One line of Terraform's JSON output, reduced to what is safe to show.
#[derive(Debug, PartialEq, Eq)]
pub enum Message {
    /// A resource is going to change: how, and its address.
    Change(String, String),
    /// An output is going to change.
    Outputs,
    /// The count of changes, which ends a plan or an apply.
    Summary(String),
    Progress(String),
    Warning(String),
    Error(String),
}

/// Parses one line. Output values and what provisioners print are dropped, as they may be secret.
pub fn parse(line: &[u8]) -> Option<Message> {
    let line: Value = serde_json::from_slice(line).ok()?;
    match line["type"].as_str()? {
        "apply_start" | "apply_progress" | "apply_complete" => {
            Some(Message::Progress(line["@message"].as_str()?.to_owned()))
        }
        "change_summary" => Some(Message::Summary(line["@message"].as_str()?.to_owned())),
        "planned_change" => {
            let fields =
                ["/change/action", "/change/resource/addr"].map(|it| line.pointer(it)?.as_str());
            let [action, address] = fields.map(|it| it.unwrap_or_default().to_owned());
            Some(Message::Change(action, address))
        }
        "outputs" => {
            let mut outputs = line["outputs"].as_object()?.values();
            outputs
                .any(|it| it["action"].as_str().is_some_and(|it| it != "noop"))
                .then_some(Message::Outputs)
        }
        "diagnostic" => diagnostic(&line["diagnostic"]),
        _ => None,
    }
}

fn diagnostic(diagnostic: &Value) -> Option<Message> {
    let mut text = diagnostic["summary"].as_str()?.to_owned();
    if let Some(address) = diagnostic["address"].as_str() {
        text = format!("{address}: {text}");
    }
    let range = &diagnostic["range"];
    if let Some(file) = range["filename"].as_str() {
        let file = file.trim_start_matches("../");
        text += &format!(" ({file}:{})", range["start"]["line"]);
    }
    if diagnostic["severity"] == "warning" {
        return Some(Message::Warning(text));
    }
    let detail = diagnostic["detail"].as_str().unwrap_or_default();
    let text = format!("{text}\n{detail}");
    Some(Message::Error(text.trim().to_owned()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Message::*, *};

    #[test]
    fn only_progress_and_diagnostics_pass() {
        let range = json!({"filename": "../../a.tf", "start": {"line": 3}});
        let error = json!({"summary": "S", "detail": "D", "address": "x.y", "range": range});
        let warning = json!({"severity": "warning", "summary": "S", "detail": "D"});
        for (kind, diagnostic, expected) in [
            ("apply_start", json!(null), Some(Progress("M".into()))),
            (
                "planned_change",
                json!(null),
                Some(Change(String::new(), String::new())),
            ),
            ("outputs", json!(null), None),
            ("provision_progress", json!(null), None),
            (
                "diagnostic",
                error,
                Some(Error("x.y: S (a.tf:3)\nD".into())),
            ),
            ("diagnostic", warning, Some(Warning("S".into()))),
        ] {
            let line = json!({"type": kind, "@message": "M", "diagnostic": diagnostic});
            assert_eq!(parse(line.to_string().as_bytes()), expected);
        }
        assert_eq!(parse(b"not JSON"), None);
    }
}
