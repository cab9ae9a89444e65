//! The version that an update server offers, and the Plan for it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    api::{
        AirgapUpdate, Command, CommandTemplate, Discovery, Download, K0sTemplate, K0sUpdate,
        PlanSpec, Platforms, Selector, Target, Targets, UpdateSpec,
    },
    plan::check_downloads,
    version,
};

/// The version that an update server offers, with its files for each platform.
#[derive(Debug, PartialEq)]
pub(super) struct Offer {
    pub version: String,
    binaries: Platforms,
    bundles: Platforms,
}

/// An update server's reply. The two protocols differ only in how they list the files.
#[derive(Deserialize)]
struct Reply<Files> {
    version: String,
    downloadurls: Files,
}

/// The files of one platform in a channel's `index.yaml`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct IndexEntry {
    os: String,
    arch: String,
    k0s: String,
    k0ssha256: String,
    airgapbundle: String,
    airgapsha256: String,
}

/// The files in a reply of the cron protocol, by platform.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Urls {
    k0s: BTreeMap<String, String>,
    airgap: BTreeMap<String, String>,
}

/// As Go reads it: keys in any case, and a null for a field that is left out.
fn lower_keys(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            let given = fields.into_iter().filter(|(_, value)| !value.is_null());
            Value::from_iter(given.map(|(key, value)| (key.to_lowercase(), lower_keys(value))))
        }
        Value::Array(items) => items.into_iter().map(lower_keys).collect(),
        other => other,
    }
}

fn read<Files: DeserializeOwned>(text: &str) -> Result<Reply<Files>, String> {
    // The parser's own message goes on to quote the reply.
    let first_line = |error: String| error.lines().next().unwrap_or_default().to_owned();
    let value = serde_saphyr::from_str(text).map_err(|it| first_line(it.to_string()));
    let reply =
        value.and_then(|it| serde_json::from_value(lower_keys(it)).map_err(|it| it.to_string()));
    let reply: Reply<Files> = reply.map_err(|why| format!("the reply cannot be read: {why}"))?;
    match version::parse(&reply.version) {
        Some(_) => Ok(reply),
        None => Err(format!("{:?} is not a version", reply.version)),
    }
}

fn file(platform: String, url: &str, sha256: &str) -> Option<(String, Download)> {
    let sha256 = Some(sha256.to_owned()).filter(|it| !it.is_empty());
    let url = Some(url.to_owned()).filter(|it| !it.is_empty())?;
    Some((platform, Download { url, sha256 }))
}

impl Offer {
    pub fn from_index(text: &str) -> Result<Self, String> {
        let reply = read::<Vec<IndexEntry>>(text)?;
        let (mut binaries, mut bundles) = (Platforms::new(), Platforms::new());
        for it in reply.downloadurls {
            let platform = format!("{}-{}", it.os, it.arch);
            binaries.extend(file(platform.clone(), &it.k0s, &it.k0ssha256));
            bundles.extend(file(platform, &it.airgapbundle, &it.airgapsha256));
        }
        Ok(Self {
            version: reply.version,
            binaries,
            bundles,
        })
    }

    pub fn from_update(text: &str) -> Result<Self, String> {
        let reply = read::<Urls>(text)?;
        let files = |urls: BTreeMap<_, String>| {
            urls.into_iter()
                .filter_map(|(platform, url)| file(platform, &url, ""))
                .collect()
        };
        Ok(Self {
            version: reply.version,
            binaries: files(reply.downloadurls.k0s),
            bundles: files(reply.downloadurls.airgap),
        })
    }

    /// A Plan that leaves the controllers out does not raise the cluster's version, so the last Plan counts too.
    pub fn is_newer_than(&self, running: &str, last: Option<&PlanSpec>) -> bool {
        let commands = last.into_iter().flat_map(|it| &it.commands);
        let planned = commands.filter_map(|it| match (&it.k0supdate, &it.airgapupdate) {
            (Some(binary), _) => Some(binary.version.as_str()),
            (None, bundle) => bundle.as_ref().map(|it| it.version.as_str()),
        });
        let offered = version::parse(&self.version);
        planned
            .chain([running])
            .all(|known| version::parse(known) < offered)
    }

    pub fn plan(&self, config: &UpdateSpec, now: Timestamp) -> Result<PlanSpec, String> {
        let templates = config.plan_spec.iter().flat_map(|it| &it.commands);
        let templates = templates.filter(|it| it.k0supdate.is_some() || it.airgapupdate.is_some());
        let mut templates = Vec::from_iter(templates.cloned());
        if templates.is_empty() {
            templates.push(every_node());
        }
        let commands = templates.into_iter().map(|it| self.command(it));
        Ok(PlanSpec {
            id: now.as_second().to_string(),
            timestamp: now.as_second().to_string(),
            commands: commands.collect::<Result<_, _>>()?,
        })
    }

    fn command(&self, template: CommandTemplate) -> Result<Command, String> {
        let files = |files: &Platforms, what| match files.is_empty() {
            true => Err(format!("the server names no {what} for {}", self.version)),
            // A Plan that preflight refuses would keep every later one from being written.
            false => check_downloads(files)
                .map(|()| files.clone())
                .map_err(|why| format!("the {what} of {} is refused: {why}", self.version)),
        };
        let binary = template.k0supdate.map(|it| {
            files(&self.binaries, "binary").map(|platforms| K0sUpdate {
                version: self.version.clone(),
                forceupdate: it.forceupdate,
                platforms,
                targets: it.targets,
            })
        });
        let bundle = template.airgapupdate.map(|it| {
            files(&self.bundles, "bundle").map(|platforms| AirgapUpdate {
                version: self.version.clone(),
                platforms,
                workers: it.workers,
            })
        });
        Ok(Command {
            k0supdate: binary.transpose()?,
            airgapupdate: bundle.transpose()?,
        })
    }
}

fn every_node() -> CommandTemplate {
    let all = Some(Target {
        discovery: Discovery {
            named: None,
            selector: Some(Selector::default()),
        },
        limits: Default::default(),
    });
    let targets = Targets {
        controllers: all.clone(),
        workers: all,
    };
    CommandTemplate {
        k0supdate: Some(K0sTemplate {
            forceupdate: None,
            targets,
        }),
        airgapupdate: None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const INDEX: &str = "Version: v1.34.2+k0s.1\ndownloadurls:\n- {OS: linux, arch: arm64, k0s: 'http://u/k', K0SSHA256: abababababababababababababababababababababababababababababababab, airgapBundle: }";

    fn plan(offer: &Offer, spec: Value) -> Result<PlanSpec, String> {
        offer.plan(
            &serde_json::from_value(spec).unwrap(),
            Timestamp::from_second(7).unwrap(),
        )
    }

    #[test]
    fn an_index_in_any_case_gives_a_plan_for_every_node() {
        let all = json!({"discovery": {"selector": {}}, "limits": {"concurrent": 1}});
        let update = json!({
            "version": "v1.34.2+k0s.1",
            "platforms": {"linux-arm64": {"url": "http://u/k", "sha256": "ab".repeat(32)}},
            "targets": {"controllers": all, "workers": all},
        });
        let planned = plan(&Offer::from_index(INDEX).unwrap(), json!({})).unwrap();
        assert_eq!(
            json!(planned),
            json!({"id": "7", "timestamp": "7", "commands": [{"k0supdate": update}]})
        );
    }

    #[test]
    fn only_a_version_beyond_the_cluster_and_the_last_plan_is_newer() {
        let offer = Offer::from_index(INDEX).unwrap();
        assert!(offer.is_newer_than("v1.34.2+k0s.0", None));
        assert!(
            !offer.is_newer_than("v1.34.2+k0s.1", None) && !offer.is_newer_than("v1.35.0", None)
        );
        assert!(!offer.is_newer_than("v1.34.1", plan(&offer, json!({})).ok().as_ref()));
    }

    #[test]
    fn a_file_that_no_node_could_verify_makes_no_plan() {
        let offer =
            Offer::from_update("version: v1.0.0\ndownloadURLs: {k0s: {linux-amd64: 'http://u'}}");
        let refusal = plan(&offer.unwrap(), json!({})).unwrap_err();
        assert!(refusal.contains("plain HTTP"), "{refusal}");
    }

    #[test]
    fn a_reply_that_cannot_make_a_plan_is_refused() {
        for text in [
            "",
            "<html>",
            "version: latest\ndownloadURLs: []",
            "version: [1]",
            "version: v1.0.0",
        ] {
            assert!(
                Offer::from_index(text).is_err() && Offer::from_update(text).is_err(),
                "{text}"
            );
        }
        let offer =
            Offer::from_update("version: v1.0.0\ndownloadURLs: {k0s: {linux-amd64: 'https://u'}}")
                .unwrap();
        let bundles =
            json!({"planSpec": {"commands": [{"airgapupdate": {"workers": {"discovery": {}}}}]}});
        assert!(
            plan(&offer, json!({})).is_ok()
                && plan(&offer, bundles).unwrap_err().contains("no bundle")
        );
    }
}
