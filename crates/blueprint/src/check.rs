//! The checks that every object must pass before it is stored.

use serde_json::Value;
use windlass_api::{
    known_keys::{Mistake, mistakes},
    names::TEMPLATE_ANNOTATION,
    template,
};
use windlass_engine::{Object, id::split_api_version, kinds, secret};

use crate::{decrypt, diagnostic::Report, document, manifest::Item};

const NO_GENERATE_NAME: &str = "generateName is not supported, because a later run could not find the object again; set metadata.name";

/// Whether it is an object for a cluster, with an `apiVersion`, a `kind` and a name.
pub fn has_identity(item: &Item, report: &mut Report) -> bool {
    let object = &item.object;
    // Kustomize can crash on such an object.
    if let Some(field) = decrypt::encrypted_identity(object) {
        let message = format!(
            "the object's {field} is encrypted with SOPS; encrypt only its values, as with --encrypted-regex '^(data|stringData)$'"
        );
        report.error(item.place(&[field]), message);
        return false;
    }
    let refusal = match object.kind_parts() {
        (document::GROUP, "Blueprint") => {
            Some("this is a blueprint; pass it, or its folder, as the path")
        }
        (document::GROUP, _) => {
            Some("a facet is read only in contexts/_template/facets of a project")
        }
        ("kustomize.config.k8s.io", _) => Some("a kustomization must be named kustomization.yaml"),
        _ if generated_name(object).is_some() => Some(NO_GENERATE_NAME),
        _ => None,
    };
    if let Some(refusal) = refusal {
        report.error(item.place(&[]), refusal);
        return false;
    }
    has_type_and_name(item, report)
}

/// The `generateName` of an object that has no name.
fn generated_name(object: &Object) -> Option<&str> {
    let prefix = object.text("/metadata/generateName");
    (object.name().is_empty() && !prefix.is_empty()).then_some(prefix)
}

fn has_type_and_name(item: &Item, report: &mut Report) -> bool {
    let object = &item.object;
    let (errors, mut missing) = (report.error_count(), Vec::new());
    for path in [&["apiVersion"][..], &["kind"], &["metadata", "name"]] {
        match path.iter().fold(&object.0, |value, key| &value[*key]) {
            Value::String(text) if !text.is_empty() => {}
            Value::String(_) | Value::Null => missing.push(path.join(".")),
            _ => report.error(item.place(path), must_be_string(&path.join("."))),
        }
    }
    if !missing.is_empty() {
        let message = format!("the object has no {}", missing.join(", no "));
        report.error(item.place(&[]), message);
    }
    report.error_count() == errors
}

fn must_be_string(field: &str) -> String {
    format!("{field} must be a string; put it in quotes")
}

/// Drops what a server wrote into an exported manifest, and refuses what cannot be applied.
pub fn before_substitution(item: &mut Item, report: &mut Report) -> bool {
    if !has_identity(item, report) {
        return false;
    }
    let errors = report.error_count();
    clean_metadata(item, report);
    // The later check is put off for an object that waits for an output of Terraform.
    for mistake in mistakes(&item.object).iter().filter(|it| !it.is_harmless) {
        report_mistake(item, mistake, report);
    }
    let problem = "is encrypted with SOPS, but has no sops section to decrypt it with; encrypt the whole file with sops, and list one that a generator reads under secretGenerator";
    refuse_ciphertext(item, problem, report);
    report.error_count() == errors
}

fn refuse_ciphertext(item: &Item, problem: &str, report: &mut Report) {
    if let Some(path) = decrypt::find_ciphertext(&item.object) {
        let (place, id) = (&item.node.nearest(&path).place, item.object.id());
        report.error(place, format!("{id}: {} {problem}", path.join(".")));
    }
}

/// Checks an object that Helm has rendered. Its author is somebody else, so only Windlass's own keys can be misspelt.
pub fn of_chart(item: &mut Item, report: &mut Report) -> bool {
    const NAME: &[&str] = &["metadata", "name"];
    let (errors, prefix) = (report.error_count(), generated_name(&item.object));
    let prefix = prefix.map(str::to_owned);
    if let Some(prefix) = &prefix {
        if item.object.annotation("helm.sh/hook").is_none() {
            report.error(item.place(&[]), NO_GENERATE_NAME);
        }
        item.object.set(NAME, prefix.as_str());
    }
    if !has_type_and_name(item, report) {
        return false;
    }
    clean_metadata(item, report);
    check_url_parts(item, false, report);
    let problem = "is encrypted with SOPS, and a chart's own files are not decrypted; give the value with --values, or in a Secret that valuesFrom names";
    refuse_ciphertext(item, problem, report);
    normalize_secret(item, report);
    let is_ours = |it: &&Mistake| {
        it.path
            .last()
            .is_some_and(|it| it.starts_with("windlass.dev/"))
    };
    for mistake in mistakes(&item.object).iter().filter(is_ours) {
        report_mistake(item, mistake, report);
    }
    check_ignored_fields(item, report);
    if prefix.is_some() {
        item.object.remove(NAME);
    }
    report.error_count() == errors
}

fn clean_metadata(item: &mut Item, report: &mut Report) {
    const SERVER_SET: [&str; 8] = [
        "creationTimestamp",
        "deletionGracePeriodSeconds",
        "deletionTimestamp",
        "generation",
        "managedFields",
        "resourceVersion",
        "selfLink",
        "uid",
    ];
    const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
    item.object.remove(&["status"]);
    item.object
        .remove(&["metadata", "annotations", LAST_APPLIED]);
    for field in SERVER_SET {
        item.object.remove(&["metadata", field]);
    }
    for section in ["labels", "annotations"] {
        string_map(item, section, report);
    }
    if item.object.annotation(TEMPLATE_ANNOTATION).is_some() {
        let place = item.place(&["metadata", "annotations", TEMPLATE_ANNOTATION]);
        let id = item.object.id();
        let message = format!("{id}: only Windlass may set {TEMPLATE_ANNOTATION}");
        report.error(place, message);
    }
}

fn string_map(item: &mut Item, section: &str, report: &mut Report) {
    let id = item.object.id();
    match item.object.remove(&["metadata", section]) {
        None | Some(Value::Null) => {}
        Some(Value::Object(map)) => {
            for (key, value) in map {
                let path = ["metadata", section, &key];
                match value {
                    Value::String(_) => item.object.set(&path, value),
                    Value::Null => item.object.set(&path, ""),
                    _ => report.error(
                        item.place(&path),
                        format!("{id}: {}", must_be_string(&path.join("."))),
                    ),
                }
            }
        }
        Some(_) => {
            let message = format!("{id}: metadata.{section} must be a map");
            report.error(item.place(&["metadata", section]), message);
        }
    }
}

/// Checks the parts that go into a URL, and a Secret's values.
pub fn after_substitution(item: &mut Item, report: &mut Report) -> bool {
    let errors = report.error_count();
    check_url_parts(item, true, report);
    check_flux_kind(item, report);
    normalize_secret(item, report);
    for mistake in mistakes(&item.object) {
        report_mistake(item, &mistake, report);
    }
    check_ignored_fields(item, report);
    report.error_count() == errors
}

/// No server sees the kinds that Windlass expands, so none could refuse a wrong spelling.
fn check_flux_kind(item: &Item, report: &mut Report) {
    let (group, kind) = item.object.kind_parts();
    let only = match group {
        "kustomize.toolkit.fluxcd.io" => "Kustomization",
        "helm.toolkit.fluxcd.io" => "HelmRelease",
        _ => return,
    };
    if kind != only && kind.eq_ignore_ascii_case(only) {
        report.error(
            item.place(&["kind"]),
            format!("kind {kind:?} must be spelled {only}"),
        );
    }
}

fn check_url_parts(item: &Item, takes_variables: bool, report: &mut Report) {
    let object = &item.object;
    let (group, version) = split_api_version(object.api_version());
    let is_version = is_label(version) && (group.is_empty() || group.split('.').all(is_label));
    let is_kind = is_label(&object.kind_parts().1.to_ascii_lowercase());
    let is_namespace = object.namespace().is_empty() || is_label(object.namespace());
    for (path, valid, rule) in [
        (
            &["apiVersion"][..],
            is_version,
            "must look like v1 or apps/v1",
        ),
        (&["kind"], is_kind, "must be a word of letters and digits"),
        (
            &["metadata", "name"],
            is_path_segment(object.name()),
            "cannot be part of a URL; use letters, digits, - and .",
        ),
        (
            &["metadata", "namespace"],
            is_namespace,
            "must be at most 63 lower-case letters, digits and -",
        ),
    ] {
        let field = path.join(".");
        match path.iter().fold(&object.0, |value, key| &value[*key]) {
            Value::String(text) if !valid && takes_variables && text.contains("${") => report
                .error(
                    item.place(path),
                    format!(
                        "{field} holds a ${{…}}, but no variables apply to this object; try --set"
                    ),
                ),
            Value::String(text) if !valid => {
                report.error(item.place(path), format!("{field} {text:?} {rule}"))
            }
            Value::String(_) | Value::Null => {}
            _ => report.error(item.place(path), must_be_string(&field)),
        }
    }
}

fn check_ignored_fields(item: &Item, report: &mut Report) {
    if let Err(error) = windlass_api::policy::ignored_fields(&item.object) {
        let path = ["metadata", "annotations", "windlass.dev/ignore-fields"];
        report.error(item.place(&path), error);
    }
}

/// Reports a misspelt label or annotation. `prune: "false"`, for one, looks as if it protected the object, and does
/// not.
fn report_mistake(item: &Item, mistake: &Mistake, report: &mut Report) {
    let place = &item.node.nearest(&mistake.path).place;
    let message = format!("{}: {mistake}", item.object.id());
    match mistake.is_harmless {
        true => report.warn(place, message),
        false => report.error(place, message),
    }
}

/// Whether it is a DNS label, as the name of a namespace must be.
pub fn is_label(text: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    (1..=63).contains(&text.len()) && text.bytes().all(allowed) && text.trim_matches('-') == text
}

/// Whether it can be the name of an object in a URL.
pub fn is_path_segment(text: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-._~!$&'()*+,;=:@".contains(c);
    !matches!(text, "" | "." | "..") && text.chars().all(allowed)
}

/// Moves a Secret's `stringData` into `data`. A template cannot be encoded yet, so only its known values are checked.
fn normalize_secret(item: &mut Item, report: &mut Report) {
    if !item.object.is(&kinds::SECRET) {
        return refuse_misspelt_secret(item, report);
    }
    let outcome = if template::is_template(&item.object) {
        let mut known = item.object.clone();
        if let Some(Value::Object(data)) = known.0.get_mut("data") {
            data.retain(|_, value| !value.as_str().is_some_and(|text| text.contains("${")));
        }
        secret::normalize(&mut known)
    } else {
        secret::normalize(&mut item.object)
    };
    if let Err(error) = outcome {
        let message = error.to_string();
        let field = message.split(' ').next().unwrap_or_default();
        let path: Vec<&str> = field.splitn(2, '.').collect();
        let id = item.object.id();
        report.error(item.place(&path), format!("{id}: {message}"));
    }
}

/// Refuses a kind that only resembles Secret. Nothing would hide its values, so they would be stored and printed.
fn refuse_misspelt_secret(item: &Item, report: &mut Report) {
    let (group, kind) = item.object.kind_parts();
    if kind.eq_ignore_ascii_case("Secret") && (kinds::is_built_in(group) || group == "core") {
        let message = "a Secret must have apiVersion: v1 and kind: Secret";
        report.error(item.place(&["kind"]), message);
    }
}
