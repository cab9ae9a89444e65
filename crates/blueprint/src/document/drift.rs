//! The `drift` field of an entry.

use windlass_api::{DriftMode, DriftPolicy, IgnoreRule};

use super::fields::Fields;

pub fn read(fields: &mut Fields<'_, '_>) -> DriftPolicy {
    let mode = fields.text("mode").and_then(|mode| match mode.as_str() {
        "Repair" => Some(DriftMode::Repair),
        "Report" => Some(DriftMode::Report),
        _ => fields.complain("mode", "must be Repair or Report"),
    });
    DriftPolicy {
        mode,
        strict: fields.flag("strict"),
        ignore: fields.maps("ignore", ignore_rule),
    }
}

fn ignore_rule(fields: &mut Fields<'_, '_>) -> Option<IgnoreRule> {
    let [group, kind, namespace, name] =
        ["group", "kind", "namespace", "name"].map(|key| fields.text(key));
    let paths = fields.names("paths");
    if paths.is_empty() {
        return fields.complain("paths", "is required");
    }
    let paths = paths
        .iter()
        .filter_map(|path| fields.report.accept(&path.place, path.text().parse()))
        .collect();
    Some(IgnoreRule {
        group,
        kind,
        namespace,
        name,
        paths,
    })
}
