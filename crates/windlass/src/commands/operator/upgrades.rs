//! The operator's flags for the controller `autopilot`.

use clap::{Args, ValueEnum};
use windlass_autopilot::{Settings, machine::Role};
use windlass_engine::{GoDuration, identity};

use crate::args::positive;

#[derive(Clone, Copy, ValueEnum)]
enum Excluded {
    Controller,
    Worker,
}

#[derive(Args)]
#[command(next_help_heading = "Upgrades")]
pub struct UpgradeFlags {
    /// The API server's port on a ControlNode that names none
    #[arg(long, value_name = "PORT", default_value = "6443")]
    kube_api_port: u16,
    /// Refuse Plans that target these roles
    #[arg(long, value_name = "ROLES", value_delimiter = ',')]
    exclude_from_plans: Vec<Excluded>,
    /// Between two checks of a periodic UpdateConfig
    #[arg(long, env = "K0S_UPDATE_PERIOD", value_name = "DURATION", default_value = "10m", value_parser = positive)]
    update_period: GoDuration,
}

impl UpgradeFlags {
    pub fn settings(&self) -> Settings {
        let role = |it: &Excluded| match it {
            Excluded::Controller => Role::Controller,
            Excluded::Worker => Role::Worker,
        };
        Settings {
            api_port: self.kube_api_port,
            excluded: self.exclude_from_plans.iter().map(role).collect(),
            update_period: self.update_period.0,
            identity: identity::own_as_label(),
            is_dead: identity::is_dead,
        }
    }
}
