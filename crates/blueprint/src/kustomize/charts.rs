//! Collects the files that `helmCharts` reads. Kustomize then runs the real `helm` on the copy.

use std::{collections::HashSet, fs, path::Path};

use serde_json::json;

use super::{Overlay, fields::is_named, walk::Walk};
use crate::{
    diagnostic::Place,
    source::PathError,
    suggest,
    yaml::{Dialect, Node},
};

pub const CHART_FILE: &str = "Chart.yaml";
const DEFAULT_HOME: &str = "charts";
/// The fields of a chart that become arguments of `helm`.
const WORDS: [&str; 8] = [
    "name",
    "version",
    "repo",
    "releaseName",
    "namespace",
    "nameTemplate",
    "kubeVersion",
    "apiVersions",
];
const FILES: [&str; 2] = ["valuesFile", "additionalValuesFiles"];
/// The other fields that are allowed. `debug` is not, because it prints the values.
const SETTINGS: [&str; 6] = [
    "valuesInline",
    "valuesMerge",
    "includeCRDs",
    "skipHooks",
    "skipTests",
    "devel",
];

fn field<'a>(node: &'a Node, name: &str) -> Option<&'a Node> {
    let mut entries = node.entries().iter();
    entries.rfind(|it| is_named(&it.0, name)).map(|it| &it.1)
}

fn text<'a>(node: Option<&'a Node>, name: &str) -> &'a str {
    node.and_then(|it| field(it, name)).map_or("", Node::text)
}

impl Walk<'_> {
    /// Follows `helmCharts` of the kustomization `document`.
    pub fn charts(&mut self, folder: &Path, document: &Node, charts: &Node) {
        self.inputs.needs_helm.get_or_insert(charts.place.clone());
        let globals = field(document, "helmGlobals");
        let settings = globals.into_iter().flat_map(Node::entries);
        for (key, _) in settings.filter(|it| !is_named(&it.0, "chartHome")) {
            self.report
                .error(&key.place, "of helmGlobals, only chartHome is supported");
        }
        let home = Some(text(globals, "chartHome"))
            .filter(|it| !it.is_empty())
            .unwrap_or(DEFAULT_HOME);
        if !charts.is_list() {
            self.report
                .error(&charts.place, "helmCharts must be a list");
        }
        for chart in charts.items() {
            let errors = self.report.error_count();
            for (key, value) in chart.entries() {
                self.chart_field(folder, key, value);
            }
            if self.report.error_count() == errors {
                self.chart(folder, home, chart);
            }
        }
    }

    fn chart_field(&mut self, folder: &Path, key: &Node, value: &Node) {
        let is_among = |names: &[&str]| names.iter().any(|it| is_named(key, it));
        let entries = value.one_or_many();
        if is_among(&WORDS) {
            if let Some(word) = entries.iter().find(|it| it.text().starts_with('-')) {
                self.report
                    .error(&word.place, format!("{} must not begin with -", key.text()));
            }
        } else if is_among(&FILES) {
            for entry in entries.iter().filter(|it| !it.is_empty()) {
                self.values_file(folder, entry);
            }
        } else if !is_among(&SETTINGS) {
            let known = [&WORDS[..], &FILES, &SETTINGS].concat();
            let hint = suggest::hint(key.text(), known, self.report);
            let message = format!("a chart has no field {}{hint}", key.text());
            self.report.error(&key.place, message);
        }
    }

    fn values_file(&mut self, folder: &Path, entry: &Node) -> Option<()> {
        let found = self.find(folder, entry, entry.text())?;
        let text = self.source.text(&found.real, self.report)?;
        text.documents(Dialect::Kubectl, self.report);
        self.inputs.secret_files.push(found.written.clone());
        self.inputs.files.insert(found.written, text.content.into());
        Some(())
    }

    /// Copies the chart if it is here. Otherwise `helm` pulls it from its repository.
    fn chart(&mut self, folder: &Path, home: &str, chart: &Node) {
        let [name, version, repo] = ["name", "version", "repo"].map(|it| text(Some(chart), it));
        let is_step = |it: &str| !it.contains(['/', '\\']) && !matches!(it, "." | "..");
        if name.is_empty() || !is_step(name) || !is_step(version) {
            let message = "a chart needs a name, and neither that nor its version may be a path";
            return self.report.error(&chart.place, message);
        }
        let path = match repo.is_empty() || version.is_empty() {
            true => format!("{home}/{name}"),
            false => format!("{home}/{name}-{version}/{name}"),
        };
        let problem = match self.source.find(folder, &path) {
            Ok(found) if found.real.join(CHART_FILE).is_file() => {
                return self.copy_chart(&found.written, &found.real, &chart.place);
            }
            // It is pulled into the copy, so the path must not lead out of that.
            Err(PathError::Missing) if !repo.is_empty() => return,
            Ok(_) => format!("{path} has no {CHART_FILE}"),
            Err(PathError::Missing) => {
                format!("the chart {path} does not exist; put it there, or give its repo")
            }
            Err(error) => format!("the chart {path} {error}"),
        };
        self.report.error(&chart.place, problem);
    }

    /// Generates a kustomization for a folder that is a Helm chart.
    pub fn bare_chart(&mut self, folder: &Path, overlay: &Overlay<'_>, referrer: &Place) {
        let Some(namespace) = overlay.namespace else {
            let message = "its folder is a Helm chart, so it needs a targetNamespace";
            return self.report.error(referrer, message);
        };
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        if [&*name, overlay.name].iter().any(|it| it.starts_with('-')) {
            let message = "the name of a chart or its component must not begin with -";
            return self.report.error(referrer, message);
        }
        self.inputs.needs_helm = Some(referrer.clone());
        self.copy_chart(folder, folder, referrer);
        let chart = json!({"name": name, "releaseName": overlay.name, "namespace": namespace, "includeCRDs": true});
        let copy = self.copy_of(folder);
        copy.insert("helmGlobals".to_owned(), json!({"chartHome": ".."}));
        copy.insert("helmCharts".to_owned(), json!([chart]));
    }

    fn copy_chart(&mut self, written: &Path, real: &Path, referrer: &Place) {
        let boundary = self.source.root().unwrap_or(real).to_owned();
        let mut open = vec![(written.to_owned(), real.to_owned())];
        let mut seen = HashSet::new();
        while let Some((written, real)) = open.pop() {
            if !real.starts_with(&boundary) {
                let problem = PathError::Outside(boundary.clone());
                self.report.error(&self.source.place(&written), problem);
            } else if !real.is_dir() {
                let bytes = self.source.bytes(&real, self.report);
                self.inputs.files.extend(bytes.map(|it| (written, it)));
            } else if seen.insert(real.clone()) && !written.ends_with(".git") {
                let entry = |it: fs::DirEntry| {
                    Ok((written.join(it.file_name()), fs::canonicalize(it.path())?))
                };
                let listed: std::io::Result<Vec<_>> =
                    fs::read_dir(&real).and_then(|all| all.map(|it| entry(it?)).collect());
                let listed = listed.map_err(|error| {
                    format!("{} cannot be read: {error}", self.source.place(&written))
                });
                open.extend(self.report.accept(referrer, listed).unwrap_or_default());
            }
        }
        // Kustomize reads it even where the chart has none.
        let values = self.inputs.files.entry(written.join("values.yaml"));
        values.or_insert_with(|| b"{}".to_vec());
    }
}
