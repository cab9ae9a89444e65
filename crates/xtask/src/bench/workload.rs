//! What is brought up and down.

use std::fmt;

use clap::ValueEnum;
use serde_json::{Value, json};

use crate::object::{APP_LABEL, Kind, Object};

/// All objects and pods have this label, with their level's name.
pub const LEVEL_LABEL: &str = "level";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Workload {
    /// 10 apps of one pod, each depending on the one before.
    Chain,
    /// 100 independent apps with no pods.
    Wide,
    /// The same with 1,000 apps. Only the floor and Windlass run it.
    #[value(name = "wide-1000")]
    Wide1000,
    /// Never timed. It lets each contender install and cache what it does only once.
    #[value(skip)]
    WarmUp,
}

/// Apps that are independent of each other, and depend on all those of the level before.
pub struct Level {
    pub name: String,
    pub apps: Vec<String>,
    pub pods_per_app: usize,
}

impl Workload {
    pub fn levels(self) -> Vec<Level> {
        let (depth, width, pods_per_app) = match self {
            Self::Chain => (10, 1, 1),
            Self::Wide => (1, 100, 0),
            Self::Wide1000 => (1, 1000, 0),
            Self::WarmUp => (2, 1, 1),
        };
        let level = |index| Level {
            name: format!("level-{index}"),
            apps: (0..width)
                .map(|app| format!("app-{}", index * width + app))
                .collect(),
            pods_per_app,
        };
        (0..depth).map(level).collect()
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Chain => "chain",
            Self::Wide => "wide",
            Self::Wide1000 => "wide-1000",
            Self::WarmUp => "warm-up",
        })
    }
}

impl Level {
    pub fn has_pods(&self) -> bool {
        self.pods_per_app > 0
    }

    pub fn objects(&self) -> Vec<Object> {
        self.apps
            .iter()
            .flat_map(|app| self.objects_of(app))
            .collect()
    }

    /// They name no namespace.
    pub fn objects_of(&self, app: &str) -> [Object; 4] {
        Kind::ALL.map(|kind| {
            let resource = kind.resource();
            let mut manifest = self.content(kind, app);
            manifest["apiVersion"] = json!(resource.api_version);
            manifest["kind"] = json!(resource.kind);
            manifest["metadata"] = json!({"name": app, "labels": self.labels(app)});
            Object {
                kind,
                name: app.into(),
                manifest,
            }
        })
    }

    fn content(&self, kind: Kind, app: &str) -> Value {
        match kind {
            Kind::ServiceAccount => json!({}),
            Kind::ConfigMap => json!({"data": {"GREETING": "hello"}}),
            Kind::Service => json!({"spec": {
                "selector": {APP_LABEL: app},
                "ports": [{"port": 80, "targetPort": 8080}],
            }}),
            Kind::Deployment => json!({"spec": {
                "replicas": self.pods_per_app,
                "selector": {"matchLabels": {APP_LABEL: app}},
                "template": {
                    "metadata": {"labels": self.labels(app)},
                    "spec": {
                        "serviceAccountName": app,
                        "containers": [{
                            "name": "app",
                            "image": "registry.invalid/app:1",
                            "envFrom": [{"configMapRef": {"name": app}}],
                        }],
                    },
                },
            }}),
        }
    }

    fn labels(&self, app: &str) -> Value {
        json!({APP_LABEL: app, LEVEL_LABEL: self.name})
    }
}
