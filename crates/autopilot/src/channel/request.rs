//! The two requests that an update server takes.

use std::{collections::BTreeMap, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use reqwest::Url;
use serde_json::json;
use windlass_engine::{Cluster, Error, Object, Resource, Result, kinds, secret::decode};

use super::offer::Offer;
use crate::{
    api::UpdateSpec,
    machine::{Fleet, Role},
    web,
};

const ANSWER_WITHIN: Duration = Duration::from_secs(10);
const LARGEST_REPLY: usize = 1 << 20;
const CLUSTER_INFO_ANNOTATION: &str = "windlass.dev/send-cluster-info";

pub(super) struct Asker<'a> {
    pub cluster: &'a Cluster,
    pub config: &'a Object,
    pub spec: &'a UpdateSpec,
    pub fleet: &'a Fleet,
    pub current: &'a str,
}

impl Asker<'_> {
    pub async fn index(&self) -> Result<Offer> {
        let url = channel_url(self.spec, true).map_err(Error::Malformed)?;
        let mut headers = vec![("K0S_Version", self.current.to_owned())];
        if self.config.annotation(CLUSTER_INFO_ANNOTATION) == Some("true") {
            headers.push((
                "K0S_ClusterID",
                format!("kube-system:{}", self.cluster_id().await?),
            ));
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

    async fn token(&self) -> Result<Option<String>> {
        let secrets = Resource::built_in(kinds::SECRET);
        let secret = self
            .cluster
            .get(&secrets, "kube-system", "update-server-token")
            .await?;
        let token = secret.and_then(|it| decode(it.text("/data/token")));
        let token = token.map(|it| String::from_utf8_lossy(&it).trim().to_owned());
        Ok(token.filter(|it| !it.is_empty()))
    }

    async fn get(
        &self,
        url: Url,
        headers: Vec<(&str, String)>,
        read: fn(&str) -> Result<Offer, String>,
    ) -> Result<Offer> {
        let (token, shown) = (self.token().await?, web::shown(&url));
        let asking = async {
            let mut request = web::client(&[], |it| it.timeout(ANSWER_WITHIN))?.get(url);
            for (name, value) in headers {
                request = request.header(name, value);
            }
            if let Some(token) = token {
                request = request.bearer_auth(token);
            }
            read(&body(request.send().await.map_err(web::cause)?).await?)
        };
        asking
            .await
            .map_err(|why| Error::Malformed(format!("{shown}: {why}")))
    }
}

async fn body(mut reply: reqwest::Response) -> Result<String, String> {
    if reply.status() != 200 {
        return Err(format!("the server answered {}", reply.status()));
    }
    let mut body = Vec::new();
    while let Some(chunk) = reply.chunk().await.map_err(web::cause)? {
        body.extend(chunk);
        if body.len() > LARGEST_REPLY {
            return Err("the reply is over the limit of 1 MiB".to_owned());
        }
    }
    String::from_utf8(body).map_err(|_| "the reply is not UTF-8".to_owned())
}

/// The index lies below the server's path. The other request replaces that path.
fn channel_url(spec: &UpdateSpec, is_index: bool) -> Result<Url, String> {
    let server = match spec.update_server.contains("://") {
        true => web::url(&spec.update_server),
        false => web::url(&format!("https://{}", spec.update_server)),
    };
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
            *counts
                .entry(node.object.text(&format!("/status/nodeInfo/{field}")))
                .or_default() += 1;
        }
        counts
    };
    let workers = json!({"Archs": count("architecture"), "OSes": count("osImage"), "Runtimes": count("containerRuntimeVersion")});
    let arch = fleet
        .all()
        .find_map(|it| it.object.label("kubernetes.io/arch"));
    [
        (
            "K0S_ControlPlaneNodesCount",
            fleet.of(Role::Controller).count().to_string(),
        ),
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
