//! What each controller needs from a cluster. A new controller adds its row here, and to the chart.

use std::collections::HashSet;

use clap::{Args, ValueEnum};
use windlass_engine::Object;

use super::rights::{self, Rule};

pub struct Needs {
    pub name: &'static str,
    pub crds: Vec<Object>,
    /// Throughout the cluster.
    pub rules: &'static [Rule],
    /// In `windlass-system`.
    pub own_rules: &'static [Rule],
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Controller {
    /// Keeps the objects of every Component as they are declared
    Component,
    /// Creates, updates and deletes a CloudFormation stack for every Stack
    Stack,
    /// Replaces pods when a ConfigMap or Secret changes, as Reloader's annotations ask
    Rollout,
    /// Gives pods the Cloud SQL proxies that AuthProxyWorkloads declare
    Authproxy,
    /// Upgrades nodes one after another, as the Plan says
    Autopilot,
    /// Runs OpenShift's two controller managers
    Openshift,
}

impl Controller {
    pub fn needs(self) -> Needs {
        match self {
            Self::Component => Needs {
                name: "component",
                crds: vec![windlass_component::definition()],
                rules: rights::COMPONENT,
                own_rules: &[],
            },
            Self::Stack => Needs {
                name: "stack",
                crds: windlass_stack::definitions(),
                rules: rights::STACK,
                own_rules: &[],
            },
            Self::Rollout => Needs {
                name: "rollout",
                crds: Vec::new(),
                rules: rights::ROLLOUT,
                own_rules: rights::ROLLOUT_OWN,
            },
            Self::Authproxy => Needs {
                name: "authproxy",
                crds: windlass_authproxy::definitions(),
                rules: rights::AUTHPROXY,
                own_rules: rights::AUTHPROXY_OWN,
            },
            Self::Autopilot => Needs {
                name: "autopilot",
                crds: windlass_autopilot::api::definitions(),
                rules: rights::AUTOPILOT,
                own_rules: &[],
            },
            Self::Openshift => Needs {
                name: "openshift",
                ..Self::Component.needs()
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
        default_value = "component,stack,rollout,authproxy,autopilot"
    )]
    controllers: Vec<Controller>,
}

impl Controllers {
    /// Those that run unless others are named. They have all the CRDs.
    pub fn usual() -> Self {
        let mut controllers = Controller::value_variants().to_vec();
        controllers.retain(|it| *it != Controller::Openshift);
        Self { controllers }
    }

    pub fn has(&self, controller: Controller) -> bool {
        self.controllers.contains(&controller)
    }

    /// Each once, whatever the order of the arguments.
    pub fn chosen(&self) -> impl Iterator<Item = Controller> {
        let all = Controller::value_variants().iter().copied();
        all.filter(|it| self.has(*it))
    }

    pub fn needs(&self) -> impl Iterator<Item = Needs> {
        self.chosen().map(Controller::needs)
    }

    pub fn crds(&self) -> impl Iterator<Item = Object> {
        let mut seen = HashSet::new();
        let all = self.needs().flat_map(|needs| needs.crds);
        all.filter(move |it| seen.insert(it.name().to_owned()))
    }
}
