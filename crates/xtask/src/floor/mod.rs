//! The least that a client can do to bring levels of apps up in order, or take them down.
//!
//! It keeps no record, does no discovery and reads no YAML. It relies on a namespace of its own,
//! and on nobody else changing what is in it.

pub mod client;

use std::{collections::HashSet, fs, path::PathBuf};

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::{apps::v1::Deployment, core::v1::Pod};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{DeleteParams, DynamicObject, PartialObjectMeta, Patch, PatchParams},
    core::Request,
};

use crate::{
    mirror::Mirror,
    object::{APP_LABEL, Kind, Object, is_rolled_out},
};

const IN_FLIGHT: usize = 8;

#[derive(Args)]
pub struct Options {
    direction: Direction,
    /// A JSON list of levels, each a list of objects.
    levels: PathBuf,
    #[arg(long)]
    namespace: String,
    #[arg(long, env = "KUBECONFIG")]
    kubeconfig: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum Direction {
    Up,
    Down,
}

pub async fn run(options: Options) -> Result<()> {
    let path = &options.levels;
    let json = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let levels: Vec<Vec<Object>> = serde_json::from_slice(&json)?;
    let client = client::connect(&options.kubeconfig, options.namespace).await?;
    match options.direction {
        Direction::Up => up(&client, &levels).await,
        Direction::Down => down(&client, &levels).await,
    }
}

async fn up(client: &Client, levels: &[Vec<Object>]) -> Result<()> {
    let mut deployments = Mirror::<Deployment>::start(Api::default_namespaced(client.clone()));
    let params = PatchParams::apply("floor").force();
    for level in levels {
        send_all(client, level, |request, object| {
            request.patch(&object.name, &params, &Patch::Apply(&object.manifest))
        })
        .await?;
        let apps = apps(level);
        deployments
            .until(|live| (apps.iter()).all(|app| live.get(*app).is_some_and(is_rolled_out)))
            .await?;
    }
    Ok(())
}

async fn down(client: &Client, levels: &[Vec<Object>]) -> Result<()> {
    let mut deployments =
        Mirror::<PartialObjectMeta<Deployment>>::start(Api::default_namespaced(client.clone()));
    let mut pods = Mirror::<PartialObjectMeta<Pod>>::start(Api::default_namespaced(client.clone()));
    let params = DeleteParams::background();
    for level in levels.iter().rev() {
        // Deployments first, so that their pods are on their way while the rest is sent.
        send_all(client, level.iter().rev(), |request, object| {
            request.delete(&object.name, &params)
        })
        .await?;
        let apps = apps(level);
        deployments
            .until(|live| !apps.iter().any(|app| live.contains_key(*app)))
            .await?;
        let is_awaited = |pod: &PartialObjectMeta<Pod>| {
            let app = pod.labels().get(APP_LABEL);
            app.is_some_and(|app| apps.contains(app.as_str()))
        };
        pods.until(|live| !live.values().any(is_awaited)).await?;
    }
    Ok(())
}

fn apps(level: &[Object]) -> HashSet<&str> {
    let deployments = level
        .iter()
        .filter(|object| object.kind == Kind::Deployment);
    deployments.map(|object| object.name.as_str()).collect()
}

/// Sends one request for each object. Replies are checked for success, but not parsed.
async fn send_all<'a>(
    client: &Client,
    objects: impl IntoIterator<Item = &'a Object>,
    build: impl Fn(Request, &Object) -> Result<http::Request<Vec<u8>>, kube::core::request::Error>,
) -> Result<()> {
    let send = async |object: &Object| {
        let url =
            DynamicObject::url_path(&object.kind.resource(), Some(client.default_namespace()));
        let reply = client.request_text(build(Request::new(url), object)?).await;
        reply.with_context(|| format!("cannot write {:?} {}", object.kind, object.name))?;
        Ok(())
    };
    let replies = stream::iter(objects).map(send).buffer_unordered(IN_FLIGHT);
    replies.try_collect().await
}
