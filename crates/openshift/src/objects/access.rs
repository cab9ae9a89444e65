//! A manager's account, and the roles that come with it.

use serde_json::{Value, json};
use windlass_engine::{GroupKind, Object, ObjectId, kinds, kinds::RBAC};

use super::object;
use crate::{api::INFRA_NAMESPACE, manager::Manager};

const PREFIX: &str = "system:openshift:";

/// Groups, resources and verbs, each separated by spaces. `core` is the group without a name, and `=x` a resource name.
type Rule = [&'static str; 3];

const READ: &str = "get list watch";
const EDIT: &str = "get list watch update";
const KEEP: &str = "get create update";
const EVENTS: Rule = ["core events.k8s.io", "events", "create patch update"];
const LEASES: Rule = ["coordination.k8s.io", "leases", KEEP];
const BACKENDS: Rule = ["core", "secrets services", READ];
const INGRESSES: Rule = ["networking.k8s.io", "ingresses ingressclasses", READ];

const MAIN: &[Rule] = &[["*", "*", READ], EVENTS];
const ROUTE: &[Rule] = &[
    BACKENDS,
    INGRESSES,
    ["route.openshift.io", "routes", READ],
    EVENTS,
    ["config.openshift.io", "infrastructures", READ],
];
const REVIEWS: &[Rule] = &[
    ["authentication.k8s.io", "tokenreviews", "create"],
    ["authorization.k8s.io", "subjectaccessreviews", "create"],
];
const MAIN_ELECTION: &[Rule] = &[
    ["core", "configmaps", "create"],
    [
        "core",
        "configmaps =openshift-master-controllers",
        "get create update patch",
    ],
    LEASES,
];
const ACCOUNTS: &[Rule] = &[
    ["core", "serviceaccounts", KEEP],
    ["core", "serviceaccounts/token", "create"],
    ["core", "secrets", "get list create"],
    LEASES,
];
const MONITORING: &[Rule] = &[["core", "services endpoints pods", READ]];
const BUILD_STATUS: &[Rule] = &[[
    "build.openshift.io",
    "buildconfigs/status",
    "get watch list create update patch delete",
]];
const IMAGE_TRIGGER: &[Rule] = &[
    ["apps.openshift.io", "deploymentconfigs", EDIT],
    ["build.openshift.io", "buildconfigs", EDIT],
    ["apps", "deployments daemonsets statefulsets", EDIT],
    ["batch", "cronjobs", EDIT],
];
const INGRESS_TO_ROUTE: &[Rule] = &[
    BACKENDS,
    INGRESSES,
    ["networking.k8s.io", "ingresses/status", "update"],
    [
        "route.openshift.io",
        "routes",
        "create delete get list patch update watch",
    ],
    ["route.openshift.io", "routes/custom-host", "create update"],
    EVENTS,
];
const DEPLOYER: &[Rule] = &[
    ["core", "replicationcontrollers", "delete"],
    [
        "core",
        "replicationcontrollers",
        "get list patch update watch",
    ],
    ["core", "replicationcontrollers/scale", "get update"],
    ["core", "pods", "create get list watch"],
    ["core", "pods/log", "get"],
    ["core", "events", "create list"],
    [
        "core image.openshift.io",
        "imagestreamtags imagetags",
        "create update",
    ],
];

pub(super) fn objects(manager: Manager, has_infra: bool) -> Vec<Object> {
    let (home, account) = (manager.namespace(), manager.account());
    let own = (home, account.as_str());
    let infra = |name| (INFRA_NAMESPACE, name);
    let job = |name: &str| format!("{PREFIX}{}:{name}", Manager::Main.namespace());
    let mut all = vec![object(
        &manager.id(kinds::SERVICE_ACCOUNT, &account),
        json!({}),
    )];
    let rules = manager.pick(MAIN, ROUTE);
    all.extend(grant("", &format!("{PREFIX}{home}"), rules, &[own]));
    let name = format!("{PREFIX}tokenreview-{home}");
    all.extend(grant("", &name, REVIEWS, &[own]));
    let rules = manager.pick(MAIN_ELECTION, &[LEASES]);
    all.extend(grant(home, &election_role(manager), rules, &[own]));
    let prometheus = ("openshift-monitoring", "prometheus-k8s");
    all.extend(grant(home, "prometheus-k8s", MONITORING, &[prometheus]));
    if has_infra {
        let name = format!("{PREFIX}sa-creating-{}", manager.program());
        all.extend(grant(INFRA_NAMESPACE, &name, ACCOUNTS, &[own]));
    }
    let controller = |name, rules| grant("", &job(name), rules, &[infra(name)]);
    match manager {
        Manager::Main => {
            let name = job("update-buildconfig-status");
            let accounts = [own, infra("build-config-change-controller")];
            all.extend(grant("", &name, BUILD_STATUS, &accounts));
            all.extend(controller("image-trigger-controller", IMAGE_TRIGGER));
            let accounts = [infra("default-rolebindings-controller")];
            all.extend(grant("", "system:deployer", DEPLOYER, &accounts).map(updated_with_cluster));
        }
        Manager::Route => all.extend(controller("ingress-to-route-controller", INGRESS_TO_ROUTE)),
    }
    all
}

/// What earlier releases left in `kube-system`.
pub fn retired() -> [ObjectId; 2] {
    let name = election_role(Manager::Main);
    let id = |kind| ObjectId::new(GroupKind::known(RBAC, kind), "kube-system", &name);
    ["RoleBinding", "Role"].map(id)
}

fn election_role(manager: Manager) -> String {
    format!("{PREFIX}leader-locking-{}", manager.namespace())
}

fn updated_with_cluster(mut object: Object) -> Object {
    object.set_annotation("rbac.authorization.kubernetes.io/autoupdate", "true");
    object
}

/// A role, and its binding to some accounts. Without a namespace they hold throughout the cluster.
fn grant(namespace: &str, name: &str, rules: &[Rule], accounts: &[(&str, &str)]) -> [Object; 2] {
    let [role, binding] = match namespace {
        "" => ["ClusterRole", "ClusterRoleBinding"],
        _ => ["Role", "RoleBinding"],
    };
    let subject = |(namespace, name): &(&str, &str)| json!({"kind": "ServiceAccount", "namespace": namespace, "name": name});
    let id = |kind| ObjectId::new(GroupKind::known(RBAC, kind), namespace, name);
    let bound = json!({
        "roleRef": {"apiGroup": RBAC, "kind": role, "name": name},
        "subjects": Vec::from_iter(accounts.iter().map(subject)),
    });
    let rules = json!({"rules": Vec::from_iter(rules.iter().map(rule))});
    [object(&id(role), rules), object(&id(binding), bound)]
}

fn rule([groups, resources, verbs]: &Rule) -> Value {
    let groups = groups
        .split(' ')
        .map(|it| if it == "core" { "" } else { it });
    let (resources, name) = resources.split_once(" =").unwrap_or((resources, ""));
    let mut rule = json!({
        "apiGroups": Vec::from_iter(groups),
        "resources": Vec::from_iter(resources.split(' ')),
        "verbs": Vec::from_iter(verbs.split(' ')),
    });
    if !name.is_empty() {
        rule["resourceNames"] = json!([name]);
    }
    rule
}
