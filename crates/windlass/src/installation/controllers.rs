//! What each controller needs from a cluster. A new controller adds its row here, and to the chart.

use clap::{Args, ValueEnum};
use windlass_engine::Object;

/// One rule of a role.
pub struct Rule {
    pub groups: &'static [&'static str],
    pub resources: &'static [&'static str],
    /// None stands for all.
    pub names: &'static [&'static str],
    pub verbs: &'static [&'static str],
}

pub struct Needs {
    pub name: &'static str,
    pub crds: Vec<Object>,
    /// Throughout the cluster.
    pub rules: &'static [Rule],
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Controller {
    /// Keeps the objects of every Component as they are declared
    Component,
    /// Creates, updates and deletes a CloudFormation stack for every Stack
    Stack,
    /// Replaces the pods of workloads that have Reloader's annotations when their configuration changes
    Rollout,
    /// Gives pods the Cloud SQL proxies that AuthProxyWorkloads declare
    Authproxy,
}

const READ: &[&str] = &["get", "list", "watch"];
const STACK_GROUPS: &[&str] = &[
    "cloudformation.linki.space",
    "cloudformation.services.k8s.aws.cuppett.dev",
];

const fn rule(
    groups: &'static [&'static str],
    resources: &'static [&'static str],
    verbs: &'static [&'static str],
) -> Rule {
    Rule {
        groups,
        resources,
        names: &[],
        verbs,
    }
}

/// A Component can declare any kind, and a role that grants anything.
const COMPONENT: &[Rule] = &[rule(&["*"], &["*"], &["*"])];

const STACK: &[Rule] = &[
    rule(
        STACK_GROUPS,
        &["stacks"],
        &["get", "list", "watch", "patch"],
    ),
    rule(STACK_GROUPS, &["stacks/status"], &["patch"]),
    // Some clusters ask for this before they accept an owner reference.
    rule(STACK_GROUPS, &["stacks/finalizers"], &["update"]),
    rule(&["services.k8s.aws.cuppett.dev"], &["configs"], READ),
    rule(
        &[""],
        &["configmaps", "secrets"],
        &[
            "get", "list", "watch", "create", "update", "patch", "delete",
        ],
    ),
    rule(&["coordination.k8s.io"], &["leases"], READ),
    rule(&["config.openshift.io"], &["infrastructures"], READ),
];

const PATCH: &[&str] = &["get", "list", "watch", "patch"];

const ROLLOUT: &[Rule] = &[
    rule(
        &["apps"],
        &["deployments", "statefulsets", "daemonsets"],
        PATCH,
    ),
    rule(&["batch"], &["cronjobs"], PATCH),
    rule(&["batch"], &["jobs"], &["create", "patch"]),
    rule(&[""], &["configmaps"], READ),
    rule(
        &[""],
        &["secrets"],
        &["get", "list", "watch", "create", "patch"],
    ),
];

const AUTHPROXY: &[Rule] = &[
    rule(
        &["cloudsql.cloud.google.com"],
        &["authproxyworkloads", "authproxyworkloads/status"],
        &["patch"],
    ),
    rule(
        &["apps"],
        &["deployments", "replicasets", "statefulsets", "daemonsets"],
        &["patch"],
    ),
    rule(&[""], &["pods/eviction"], &["create"]),
    rule(&[""], &["namespaces"], READ),
    rule(&["policy"], &["poddisruptionbudgets"], READ),
    rule(
        &["cloudsql.cloud.google.com"],
        &["authproxyworkloads"],
        READ,
    ),
    rule(&[""], &["pods"], READ),
    rule(
        &["apps"],
        &["deployments", "replicasets", "statefulsets", "daemonsets"],
        READ,
    ),
    rule(&["batch"], &["jobs", "cronjobs"], READ),
    rule(&["coordination.k8s.io"], &["leases"], READ),
    rule(
        &[""],
        &["configmaps", "secrets"],
        &["get", "list", "watch", "create", "update", "patch"],
    ),
    rule(
        &["admissionregistration.k8s.io"],
        &[
            "mutatingwebhookconfigurations",
            "validatingwebhookconfigurations",
        ],
        &[
            "get", "list", "watch", "create", "update", "patch", "delete",
        ],
    ),
];

impl Controller {
    pub fn needs(self) -> Needs {
        match self {
            Self::Component => Needs {
                name: "component",
                crds: vec![windlass_component::definition()],
                rules: COMPONENT,
            },
            Self::Stack => Needs {
                name: "stack",
                crds: windlass_stack::definitions(),
                rules: STACK,
            },
            Self::Rollout => Needs {
                name: "rollout",
                crds: Vec::new(),
                rules: ROLLOUT,
            },
            Self::Authproxy => Needs {
                name: "authproxy",
                crds: windlass_authproxy::definitions(),
                rules: AUTHPROXY,
            },
        }
    }
}

#[derive(Args)]
pub struct Controllers {
    /// The controllers, separated by commas
    #[arg(
        long,
        value_name = "NAMES",
        value_delimiter = ',',
        default_value = "component,stack"
    )]
    controllers: Vec<Controller>,
}

impl Controllers {
    pub fn all() -> Self {
        Self {
            controllers: Controller::value_variants().to_vec(),
        }
    }

    /// Each once, whatever the order of the arguments.
    pub fn chosen(&self) -> impl Iterator<Item = Controller> {
        let all = Controller::value_variants().iter().copied();
        all.filter(|it| self.controllers.contains(it))
    }

    pub fn needs(&self) -> impl Iterator<Item = Needs> {
        self.chosen().map(Controller::needs)
    }

    pub fn crds(&self) -> impl Iterator<Item = Object> {
        self.needs().flat_map(|needs| needs.crds)
    }
}
