//! CRDs and objects that are not Windlass's.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    ops::Range,
};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject},
    runtime::wait::{await_condition, conditions::is_crd_established},
};
use serde_json::json;
use tokio::time::sleep;

use crate::{
    bench::{NEW_CRD_HOLD, crd, namespace::Namespace},
    mirror::within,
    object::Kind,
};

const NAMESPACE: &str = "foreign";
const KINDS_PER_GROUP: usize = 5;
const OBJECT_BYTES: usize = 2000;
const AT_ONCE: usize = 16;

fn kind(index: usize) -> ApiResource {
    let group = format!("group-{}.foreign.example", index / KINDS_PER_GROUP);
    crd::kind(&group, &format!("Foreign{index}Thing"))
}

pub async fn make_crds(client: &Client, indexes: Range<usize>) -> Result<()> {
    let each = stream::iter(indexes).map(|index| make_crd(client, index));
    each.buffer_unordered(AT_ONCE).try_collect().await
}

async fn make_crd(client: &Client, index: usize) -> Result<()> {
    let (api, kind) = (Api::all(client.clone()), kind(index));
    let mut crd: CustomResourceDefinition = serde_json::from_value(crd::small(&kind))?;
    crd.metadata.labels = None;
    api.create(&Default::default(), &crd).await?;
    let name = crd::name_of(&kind);
    let established = await_condition(api, &name, is_crd_established());
    within("a CRD", async { Ok(established.await.map(drop)?) }).await
}

/// Half are ConfigMaps. The others are spread over the first `kinds` foreign kinds.
pub async fn make_objects(client: &Client, count: usize, kinds: usize) -> Result<()> {
    Namespace::create(client.clone(), NAMESPACE).await?;
    sleep(NEW_CRD_HOLD).await;
    let each = stream::iter(0..count).map(|index| make_object(client, index, kinds));
    each.buffer_unordered(AT_ONCE).try_collect().await
}

async fn make_object(client: &Client, index: usize, kinds: usize) -> Result<()> {
    let (kind, field) = match index % 2 {
        0 => (Kind::ConfigMap.resource(), "data"),
        _ => (kind(index / 2 % kinds), "spec"),
    };
    let content = json!({field: {"value": filler(index)}});
    let object = DynamicObject::new(&format!("foreign-{index}"), &kind).data(content);
    let api = Api::<DynamicObject>::namespaced_with(client.clone(), NAMESPACE, &kind);
    api.create(&Default::default(), &object).await?;
    Ok(())
}

/// Hexadecimal noise, so that a compressed list of whole objects is still large.
fn filler(index: usize) -> String {
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    let word = |it: usize| format!("{:016x}", hasher.hash_one((index, it)));
    String::from_iter((0..OBJECT_BYTES / 16).map(word))
}
