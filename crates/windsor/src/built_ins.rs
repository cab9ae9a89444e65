//! The variables that come from a context's values.

use windlass_blueprint::Report;
use windlass_expr::{Map, Value};

use super::{Project, files, scope::Scope, tree};

impl Project {
    pub(super) fn built_ins(&self) -> Map {
        if !self.is_project {
            return Map::new();
        }
        // One that is sensitive would end up in a ConfigMap.
        let open = |path: &str| {
            let value = self.expanded(tree::at(&self.values.all, path)?)?;
            Some(value).filter(|it| !it.is_secret())
        };
        let text = |path: &str| {
            open(path)
                .map(|it| it.printed())
                .filter(|it| !it.is_empty())
        };
        // Docker Desktop has no addresses to hand out.
        let has_addresses = text("workstation.runtime").as_deref() != Some("docker-desktop");
        let [start, end] = ["start", "end"]
            .map(|it| text(&format!("network.loadbalancer_ips.{it}")).filter(|_| has_addresses));
        let range = start.as_ref().or(end.as_ref()).map(|_| {
            [&start, &end]
                .map(|it| it.as_deref().unwrap_or_default())
                .join("-")
        });
        let volume =
            open("cluster.workers.volumes").and_then(|it| Some(it.as_list()?.first()?.printed()));
        let build = files::text(
            &self.source,
            &self.context.root.join(".windsor/.build-id"),
            &mut Report::default(),
        );
        let all = [
            ("BUILD_ID", build.map(|it| it.content.trim().to_owned())),
            ("CONTEXT", Some(self.context.name.clone())),
            ("CONTEXT_ID", text("id")),
            ("DOMAIN", text("dns.domain")),
            ("LOADBALANCER_IP_END", end),
            ("LOADBALANCER_IP_RANGE", range),
            ("LOADBALANCER_IP_START", start),
            (
                "LOCAL_VOLUME_PATH",
                volume.and_then(|it| Some(it.split(':').nth(1)?.to_owned())),
            ),
            ("REGISTRY_URL", text("docker.registry_url")),
        ];
        let given = |(name, value): (&str, Option<String>)| {
            Some((
                name.into(),
                Value::from(value.filter(|it| !it.is_empty())?).verbatim(),
            ))
        };
        all.into_iter().filter_map(given).collect()
    }

    /// Those under `substitutions.<owner>`.
    pub(super) fn variables_for(&self, owner: &str, scope: &Scope<'_>, report: &mut Report) -> Map {
        let all = self.values.all.get("substitutions").and_then(Value::as_map);
        let Some(own) = all.and_then(|it| it.get(owner)).filter(|it| !it.is_null()) else {
            return Map::new();
        };
        match own.as_map() {
            Some(written) => scope.variables(written, report),
            None => report
                .refuse(
                    &tree::place(own),
                    format!("substitutions.{owner} must be a map"),
                )
                .unwrap_or_default(),
        }
    }
}
