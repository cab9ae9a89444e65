//! The growth of the operator. Each round has a new process, whose usage counts from its start.

use std::slice;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::coordination::v1::Lease;
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, Patch},
    runtime::wait::await_condition,
};
use serde_json::json;

use super::{Usage, linear, peaks};
use crate::{
    bench::{
        account::{self, Account},
        arena::{Arena, Entrant},
        blueprint::{Blueprint, chain, config_map_chain},
        contender::{Component, components_of},
        crd,
        namespace::Namespace,
        results::median_of,
        row::Row,
        stage::{DEFAULT_CONTROLLERS, Stage},
        warm_up,
        workload::{LEVEL_LABEL, Workload},
    },
    mirror::{Mirror, within},
    object::Kind,
};

const AT_ONCE: usize = 16;

pub async fn restore(arena: &Arena, windlass: &Entrant, rounds: usize) -> Result<Vec<Row>> {
    let mut operator = Operator::start(arena, windlass).await?;
    let account = Account::create(arena.plane(), &operator.0.dir).await?;
    operator.0.use_kubeconfig(&account.kubeconfig);
    let (mut small, mut large, mut gets) = (Vec::new(), Vec::new(), Vec::new());
    for (length, usages) in [(60, &mut small), (600, &mut large)] {
        let blueprint = Blueprint::create(arena, windlass, &format!("restore-{length}")).await?;
        let (maps, namespace) = (operator.config_maps(&blueprint.name), &blueprint.namespace);
        let components = config_map_chain(length, 1, 0);
        operator.restart(blueprint.bring_up(&components)).await?;
        // Only those of the longer chain are reported.
        gets.clear();
        for round in 1..=rounds {
            operator.restart(delete_config_maps(&maps)).await?;
            let usage = operator.until_chain_is_up(namespace, length).await?;
            let before = account.requests().await?.gets;
            maps.delete("map-0-v0", &Default::default()).await?;
            operator.until_chain_is_up(namespace, length).await?;
            let sent = account.requests().await?.gets - before;
            eprintln!("Round {round}, restoring {length}: {usage}; {sent} GETs for its root");
            usages.push(usage);
            gets.push(sent as f64);
        }
        operator.restart(blueprint.take_down()).await?;
    }
    Ok(vec![
        linear(
            "CPU: the operator restores a chain of 60, then 600",
            &small,
            &large,
        ),
        Row::at_most(
            "One deleted object at the root of the 600",
            &gets,
            10.0,
            "GETs",
        ),
    ])
}

pub async fn handwritten(arena: &Arena, windlass: &Entrant, rounds: usize) -> Result<Vec<Row>> {
    const NAME: &str = "handwritten";
    let mut operator = Operator::start(arena, windlass).await?;
    let namespace = Namespace::create(operator.0.client.clone(), NAME).await?;
    let (api, maps) = (components(&operator.0.client), operator.config_maps(NAME));
    let (mut small, mut large) = (Vec::new(), Vec::new());
    for (length, usages) in [(60, &mut small), (600, &mut large)] {
        for round in 1..=rounds {
            let replace = async {
                forget_all(&api).await?;
                delete_config_maps(&maps).await?;
                let links = stream::iter(config_map_chain(length, 1, 0));
                let each = links.map(|link| create(&api, link, NAME));
                each.buffer_unordered(AT_ONCE).try_collect::<()>().await
            };
            operator.restart(replace).await?;
            let usage = operator.until_chain_is_up(&namespace, length).await?;
            eprintln!("Round {round}, {length} hand-written Components: {usage}");
            usages.push(usage);
        }
    }
    let what = "CPU: the operator brings up a chain of 60, then 600, hand-written Components";
    Ok(vec![linear(what, &small, &large)])
}

pub async fn large_crds(arena: &Arena, windlass: &Entrant, rounds: usize) -> Result<Vec<Row>> {
    const COUNT: usize = 50;
    let mut operator = Operator::start(arena, windlass).await?;
    let client = operator.0.client.clone();
    let kind = |index: usize| crd::kind("large.example", &format!("Large{index}Thing"));
    let crds = Vec::from_iter((0..COUNT).map(|it| crd::large(&kind(it), 400_000, it as u64)));
    let blueprint = Blueprint::create(arena, windlass, "large-crds").await?;
    blueprint.write(&chain([crds]))?;
    let api = Api::<DynamicObject>::all_with(client.clone(), &crd::resource());
    let (mut ups, mut repairs) = (Vec::new(), Vec::new());
    for round in 1..=rounds {
        let bring_up = async {
            if round > 1 {
                blueprint.take_down().await?;
                crd::verify_count(client.clone(), 0).await?;
            }
            let usage = Usage::of_run(blueprint.up()).await?;
            eprintln!("Round {round}, large CRDs, `up`: {usage}");
            ups.push(usage);
            crd::verify_count(client.clone(), COUNT).await
        };
        operator.restart(bring_up).await?;
        let usage = operator.repair(&api, &crd::name_of(&kind(0))).await?;
        eprintln!("Round {round}, large CRDs, the operator: {usage}");
        repairs.push(usage);
    }
    Ok(vec![
        Row::at_most(
            "Peak: `up` of 50 CRDs of 400 kB",
            &peaks(&ups),
            150.0,
            "MiB",
        ),
        Row::at_most(
            "Peak: the operator, once it has repaired one",
            &peaks(&repairs),
            80.0,
            "MiB",
        ),
    ])
}

/// `count` is rounded up to whole thousands, each of which is a blueprint of wide-1000's apps.
pub async fn many(
    arena: &Arena,
    windlass: &Entrant,
    rounds: usize,
    count: usize,
) -> Result<Vec<Row>> {
    let mut operator = Operator::start(arena, windlass).await?;
    let idle = Usage::once_idle(&operator.0.operator).await?.peak_mib;
    let apps = components_of(&Workload::Wide1000.levels());
    let (thousands, maps) = (count.div_ceil(1000), operator.config_maps("many-0"));
    let (mut few, mut all) = (Vec::new(), Vec::new());
    for (blueprints, usages) in [(0..1, &mut few), (1..thousands, &mut all)] {
        let total = 1000 * blueprints.end;
        let bring_up = async {
            for index in blueprints {
                eprintln!("Bringing up 1,000 components");
                let blueprint =
                    Blueprint::create(arena, windlass, &format!("many-{index}")).await?;
                blueprint.bring_up(&apps).await?;
            }
            anyhow::Ok(())
        };
        operator.restart(bring_up).await?;
        for round in 1..=rounds {
            operator.restart(async { Ok(()) }).await?;
            let usage = operator.repair(&maps, "app-0").await?;
            eprintln!("Round {round}, {total} components: {usage}");
            usages.push(usage);
        }
    }
    let [few, all] = [few, all].map(|it| median_of(&peaks(&it)));
    let ratio = (all - idle) / (few - idle);
    Ok(vec![Row {
        what: "Peak: the operator when idle, with 1,000 components, and with more",
        measured: format!(
            "{idle:.1}, {few:.1} and, with {thousands},000, {all:.1} MiB: {ratio:.1} times the growth"
        ),
        target: format!("at most {thousands} times"),
        is_met: ratio <= thousands as f64,
    }])
}

/// An operator with the default controllers, which leads as soon as it has restarted.
struct Operator(Stage);

impl Operator {
    async fn start(arena: &Arena, windlass: &Entrant) -> Result<Self> {
        let mut operator =
            Self(Stage::set(arena, windlass, "operator", DEFAULT_CONTROLLERS).await?);
        (operator.restart(warm_up(arena, slice::from_ref(windlass)))).await?;
        Ok(operator)
    }

    async fn restart(&mut self, meanwhile: impl Future<Output = Result<()>>) -> Result<()> {
        let leases = Api::<Lease>::namespaced(self.0.client.clone(), account::NAMESPACE);
        let meanwhile = async {
            // Or else the next process would wait for the Lease of the killed one to expire.
            let election = ListParams::default().fields("metadata.name=operator");
            (leases.delete_collection(&Default::default(), &election)).await?;
            meanwhile.await
        };
        self.0.restart(meanwhile).await
    }

    fn config_maps(&self, namespace: &str) -> Api<DynamicObject> {
        Api::namespaced_with(
            self.0.client.clone(),
            namespace,
            &Kind::ConfigMap.resource(),
        )
    }

    async fn until_chain_is_up(&self, namespace: &Namespace, length: usize) -> Result<Usage> {
        let is_ready = |component: &DynamicObject| {
            let conditions = component.data["status"]["conditions"].as_array();
            (conditions.into_iter().flatten())
                .any(|it| it["type"] == "Ready" && it["status"] == "True")
        };
        let up = async {
            // One more, since every namespace has the ConfigMap of the cluster's CA.
            (namespace.await_count(Kind::ConfigMap.resource(), length + 1)).await?;
            let mut mirror = Mirror::start(components(&self.0.client));
            mirror.until(|live| live.values().all(is_ready)).await
        };
        within("the chain", up)
            .await
            .with_context(|| self.0.log())?;
        Usage::once_idle(&self.0.operator).await
    }

    /// Edits an object's label, and waits for the operator to undo that.
    async fn repair(&self, api: &Api<DynamicObject>, name: &str) -> Result<Usage> {
        Usage::once_idle(&self.0.operator).await?;
        let edit = Patch::Merge(json!({"metadata": {"labels": {LEVEL_LABEL: "edited"}}}));
        api.patch(name, &Default::default(), &edit).await?;
        let is_repaired = |live: Option<&DynamicObject>| {
            live.and_then(|it| it.labels().get(LEVEL_LABEL))
                .is_some_and(|it| it != "edited")
        };
        let repaired = await_condition(api.clone(), name, is_repaired);
        let repaired = within("a repair", async { Ok(repaired.await.map(drop)?) }).await;
        repaired.with_context(|| self.0.log())?;
        Usage::once_idle(&self.0.operator).await
    }
}

fn component_kind() -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(
        "windlass.dev",
        "v1alpha1",
        "Component",
    ))
}

fn components(client: &Client) -> Api<DynamicObject> {
    Api::all_with(client.clone(), &component_kind())
}

async fn create(api: &Api<DynamicObject>, mut link: Component, namespace: &str) -> Result<()> {
    for object in &mut link.objects {
        object["metadata"]["namespace"] = json!(namespace);
    }
    let content = json!({"spec": {"objects": link.objects, "dependsOn": link.depends_on}});
    let component = DynamicObject::new(&link.name, &component_kind()).data(content);
    api.create(&Default::default(), &component).await?;
    Ok(())
}

/// Removes every Component, and leaves their objects.
async fn forget_all(api: &Api<DynamicObject>) -> Result<()> {
    let release = &Patch::Merge(json!({"metadata": {"finalizers": null}}));
    let all = api.list_metadata(&Default::default()).await?.items;
    let each = stream::iter(all).map(|component| async move {
        let name = component.name_any();
        api.patch(&name, &Default::default(), release).await?;
        api.delete(&name, &Default::default()).await?;
        anyhow::Ok(())
    });
    each.buffer_unordered(AT_ONCE).try_collect().await
}

async fn delete_config_maps(maps: &Api<DynamicObject>) -> Result<()> {
    let ours = ListParams::default().labels(LEVEL_LABEL);
    maps.delete_collection(&Default::default(), &ours).await?;
    Ok(())
}
