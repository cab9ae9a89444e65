//! What each controller needs from a cluster. A new controller adds its row here, and to the chart.

use std::collections::HashSet;

use windlass_engine::Object;

use crate::rights::{self, Rule};

pub struct Needs {
    pub crds: Vec<Object>,
    /// Throughout the cluster.
    pub rules: &'static [Rule],
    /// In `windlass-system`.
    pub own_rules: &'static [Rule],
}

/// A controller that the operator can run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Controller {
    /// For Components.
    Component,
    /// For CloudFormation Stacks.
    Stack,
    /// For the annotations of Reloader.
    Rollout,
    /// For AuthProxyWorkloads.
    Authproxy,
    /// For the upgrade Plan.
    Autopilot,
    /// For the OpenShiftControllerManager.
    Openshift,
}

impl Controller {
    /// Every controller, in the order in which they are listed and started.
    pub const ALL: [Self; 6] = [
        Self::Component,
        Self::Stack,
        Self::Rollout,
        Self::Authproxy,
        Self::Autopilot,
        Self::Openshift,
    ];

    /// Its name in `--controllers`, in logs and in metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::Component => "component",
            Self::Stack => "stack",
            Self::Rollout => "rollout",
            Self::Authproxy => "authproxy",
            Self::Autopilot => "autopilot",
            Self::Openshift => "openshift",
        }
    }

    /// What it does, in one line for `--help`.
    pub fn purpose(self) -> &'static str {
        match self {
            Self::Component => "Keeps the objects of every Component as they are declared",
            Self::Stack => "Creates, updates and deletes a CloudFormation stack for every Stack",
            Self::Rollout => {
                "Replaces pods when a ConfigMap or Secret changes, as Reloader's annotations ask"
            }
            Self::Authproxy => "Gives pods the Cloud SQL proxies that AuthProxyWorkloads declare",
            Self::Autopilot => "Upgrades nodes one after another, as the Plan says",
            Self::Openshift => "Runs OpenShift's two controller managers",
        }
    }

    pub(crate) fn needs(self) -> Needs {
        match self {
            Self::Component | Self::Openshift => Needs {
                crds: vec![windlass_component::definition()],
                rules: rights::COMPONENT,
                own_rules: &[],
            },
            Self::Stack => Needs {
                crds: windlass_stack::definitions(),
                rules: rights::STACK,
                own_rules: &[],
            },
            Self::Rollout => Needs {
                crds: Vec::new(),
                rules: rights::ROLLOUT,
                own_rules: rights::ROLLOUT_OWN,
            },
            Self::Authproxy => Needs {
                crds: windlass_authproxy::definitions(),
                rules: rights::AUTHPROXY,
                own_rules: rights::AUTHPROXY_OWN,
            },
            Self::Autopilot => Needs {
                crds: windlass_autopilot::api::definitions(),
                rules: rights::AUTOPILOT,
                own_rules: &[],
            },
        }
    }
}

/// A choice of controllers.
pub struct Controllers(pub Vec<Controller>);

impl Controllers {
    /// Those that run unless others are named. They have all the CRDs.
    pub fn usual() -> Self {
        let mut controllers = Controller::ALL.to_vec();
        controllers.retain(|it| *it != Controller::Openshift);
        Self(controllers)
    }

    /// Whether it is among them.
    pub fn has(&self, controller: Controller) -> bool {
        self.0.contains(&controller)
    }

    /// Each once, whatever the order of the arguments.
    pub fn chosen(&self) -> impl Iterator<Item = Controller> {
        Controller::ALL.into_iter().filter(|it| self.has(*it))
    }

    /// The CRDs that they need, each once.
    pub fn crds(&self) -> impl Iterator<Item = Object> {
        let mut seen = HashSet::new();
        let all = self.chosen().flat_map(|it| it.needs().crds);
        all.filter(move |it| seen.insert(it.name().to_owned()))
    }
}
