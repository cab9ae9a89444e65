//! What the user can choose about an installation. The chart has a value for each.

use std::collections::BTreeMap;

use clap::Args;

use super::{Controller, Controllers};

/// The tag that `cargo xtask image` gives. No public registry can answer for it.
const DEFAULT_IMAGE: &str = concat!("localhost/windlass:", env!("CARGO_PKG_VERSION"));
/// The Deployment and the records show their values to anyone who can read them.
const SECRET_VARIABLES: [&str; 2] = ["AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
/// The operator's flags that the roles, the ports and the probes depend on.
pub const RESERVED_FLAGS: [&str; 6] = [
    "controllers",
    "health-probe-bind-address",
    "metrics-bind-address",
    "webhook-bind-address",
    "webhook-cert-dir",
    "webhook-url",
];

pub type Pairs = BTreeMap<String, String>;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    pub controllers: Controllers,
    /// The operator's image
    #[arg(long, default_value = DEFAULT_IMAGE, value_parser = image)]
    pub image: String,
    /// A variable in the operator's environment; repeatable
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    pub operator_env: Vec<(String, String)>,
    /// A Secret in windlass-system whose keys become such variables; repeatable
    #[arg(long, value_name = "SECRET", value_parser = object_name)]
    pub operator_env_from: Vec<String>,
    /// An annotation of its ServiceAccount, such as eks.amazonaws.com/role-arn=ARN; repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = annotation)]
    pub service_account_annotation: Vec<(String, String)>,
    /// A Secret in windlass-system with the webhook's tls.crt, tls.key and ca.crt [default: self-issued]
    #[arg(long, value_name = "SECRET", value_parser = object_name)]
    pub webhook_cert_secret: Option<String>,
    /// Flags for `windlass operator`, such as: -- --region eu-west-1
    #[arg(last = true, value_name = "OPERATOR FLAGS")]
    pub operator_flags: Vec<String>,
}

impl Options {
    pub fn serves_webhook(&self) -> bool {
        self.controllers.has(Controller::Authproxy)
    }

    pub fn environment(&self) -> Pairs {
        self.operator_env.iter().cloned().collect()
    }

    pub fn account_annotations(&self) -> Pairs {
        self.service_account_annotation.iter().cloned().collect()
    }

    /// Not left to clap, which would repeat the value.
    pub fn exposed_secret(&self) -> Option<&'static str> {
        let environment = self.environment();
        (SECRET_VARIABLES.into_iter()).find(|name| environment.contains_key(*name))
    }
}

fn consists_of(text: &str, punctuation: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || punctuation.contains(c);
    !text.is_empty() && text.chars().all(is_allowed)
}

fn image(name: &str) -> Result<String, &'static str> {
    let valid = consists_of(name, "._-/:@[]").then(|| name.to_owned());
    valid.ok_or("expected an image, such as registry.example/windlass:1.0")
}

fn object_name(name: &str) -> Result<String, &'static str> {
    let valid = (consists_of(name, ".-") && name == name.to_lowercase()).then(|| name.to_owned());
    valid.ok_or("expected the name of a Secret")
}

fn pair(text: &str, punctuation: &str) -> Option<(String, String)> {
    let (key, value) = text.split_once('=')?;
    consists_of(key, punctuation).then(|| (key.to_owned(), value.to_owned()))
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    pair(text, "_").ok_or("expected NAME=VALUE, such as AWS_REGION=eu-west-1")
}

fn annotation(text: &str) -> Result<(String, String), &'static str> {
    pair(text, "._-/").ok_or("expected KEY=VALUE, such as example.com/team=platform")
}
