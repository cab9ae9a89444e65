//! Builds the two requests that an update server takes.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use reqwest::Url;
use serde_json::json;
use windlass_engine::{Cluster, Error, Object, Resource, Result, kinds};

use super::{
    offer::Offer,
    server::{PLAIN_HTTP_ANNOTATION, Request, parse_server},
    token::Token,
};
use crate::{
    api::UpdateSpec,
    machine::{Fleet, Role},
    web,
};

const CLUSTER_INFO_ANNOTATION: &str = "windlass.dev/send-cluster-info";

/// A client for one check of an UpdateConfig's server.
pub(super) struct UpdateClient<'a> {
    pub cluster: &'a Cluster,
    pub config: &'a Object,
    pub spec: &'a UpdateSpec,
    pub fleet: &'a Fleet,
    pub current: &'a str,
    pub token: Option<&'a Token>,
}

impl UpdateClient<'_> {
    pub async fn index(&self) -> Result<Offer> {
        let url = channel_url(self.spec, true).map_err(Error::Malformed)?;
        let mut headers = vec![("K0S_Version", self.current.to_owned())];
        if self.config.annotation(CLUSTER_INFO_ANNOTATION) == Some("true") {
            let id = self.cluster_id().await?;
            headers.push(("K0S_ClusterID", format!("kube-system:{id}")));
            headers.extend(cluster_info(self.fleet));
        }
        self.get(url, headers, Offer::from_index).await
    }

    pub async fn next_version(&self, last_state: &str) -> Result<Offer> {
        let mut url = channel_url(self.spec, false).map_err(Error::Malformed)?;
        let id = self.cluster_id().await?;
        let query = [
            ("clusterID", &*id),
            ("currentVersion", self.current),
            ("lastUpdateStatus", last_state),
        ];
        url.query_pairs_mut().clear().extend_pairs(query);
        self.get(url, Vec::new(), Offer::from_update).await
    }

    async fn cluster_id(&self) -> Result<String> {
        let namespaces = Resource::built_in(kinds::NAMESPACE);
        let namespace = self.cluster.get(&namespaces, "", "kube-system").await?;
        Ok(namespace.unwrap_or_default().uid().to_owned())
    }

    async fn get(
        &self,
        url: Url,
        headers: Vec<(&str, String)>,
        read: fn(&str) -> Result<Offer, String>,
    ) -> Result<Offer> {
        let redacted = web::redacted(&url);
        let request = Request {
            url,
            headers,
            token: self.token,
            allows_plain_http: self.config.annotation(PLAIN_HTTP_ANNOTATION) == Some("true"),
        };
        let offer = request.send().await.and_then(|it| read(&it));
        offer.map_err(|why| Error::Malformed(format!("{redacted}: {why}")))
    }
}

/// The index lies below the server's path. The other request replaces that path.
fn channel_url(spec: &UpdateSpec, is_index: bool) -> Result<Url, String> {
    let server = parse_server(&spec.update_server);
    let mut url = server.map_err(|why| format!("updateServer: {why}"))?;
    let channel = Some(spec.channel.as_str())
        .filter(|it| !it.is_empty())
        .unwrap_or("stable");
    let parts = Vec::from_iter(channel.split('/').filter(|it| !it.is_empty()));
    if parts.iter().any(|it| matches!(*it, "." | "..")) {
        return Err(format!("the channel {channel:?} is not a name"));
    }
    if let Ok(mut path) = url.path_segments_mut() {
        match is_index {
            true => path.pop_if_empty().extend(parts).push("index.yaml"),
            false => path.clear().extend(parts),
        };
    }
    Ok(url)
}

fn cluster_info(fleet: &Fleet) -> [(&'static str, String); 3] {
    let count = |field: &str| {
        let mut counts = BTreeMap::<&str, usize>::new();
        for node in fleet.of(Role::Worker) {
            let value = node.object.text(&format!("/status/nodeInfo/{field}"));
            *counts.entry(value).or_default() += 1;
        }
        counts
    };
    let workers = json!({"Archs": count("architecture"), "OSes": count("osImage"), "Runtimes": count("containerRuntimeVersion")});
    let mut machines = fleet.all();
    let arch = machines.find_map(|it| it.object.label("kubernetes.io/arch"));
    let controllers = fleet.of(Role::Controller).count();
    [
        ("K0S_ControlPlaneNodesCount", controllers.to_string()),
        ("K0S_WorkerData", STANDARD.encode(workers.to_string())),
        ("K0S_Arch", arch.unwrap_or_default().to_owned()),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_channel_stays_part_of_the_path() {
        let url = |server: &str, channel: &str, is_index| {
            let spec = serde_json::from_value(json!({"updateServer": server, "channel": channel}));
            channel_url(&spec.unwrap(), is_index).map(String::from)
        };
        assert_eq!(
            url("u.test/a/", "stable/v1", true).unwrap(),
            "https://u.test/a/stable/v1/index.yaml"
        );
        assert_eq!(
            url("http://u.test/a", "b?c#d", false).unwrap(),
            "http://u.test/b%3Fc%23d"
        );
        assert!(url("u.test/a", "../b", true).is_err() && url("file:///a", "b", true).is_err());
    }
}
