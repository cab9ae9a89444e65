//! The substitution variables that come from a context's values, such as `DOMAIN`.

use windlass_blueprint::Report;
use windlass_expr::{Map, Value};

use super::{Project, files, scope::Scope, tree};

impl Project {
    pub(super) fn built_ins(&self) -> Map {
        if !self.is_project {
            return Map::new();
        }
        // A sensitive value is left out, because it would end up in a ConfigMap.
        let open = |path: &str| {
            let value = self.expanded(tree::at(&self.values.all, path)?)?;
            Some(value).filter(|it| !it.is_secret())
        };
        let text = |path: &str| Some(open(path)?.printed()).filter(|it| !it.is_empty());
        // Docker Desktop has no addresses to hand out.
        let has_addresses = text("workstation.runtime").as_deref() != Some("docker-desktop");
        let [start, end] = ["start", "end"]
            .map(|it| text(&format!("network.loadbalancer_ips.{it}")).filter(|_| has_addresses));
        let bounds = [&start, &end].map(|it| it.as_deref().unwrap_or_default());
        let range = start.as_ref().or(end.as_ref()).map(|_| bounds.join("-"));
        let volume = open("cluster.workers.volumes").and_then(|it| {
            Some(
                it.as_list()?
                    .first()?
                    .printed()
                    .split(':')
                    .nth(1)?
                    .to_owned(),
            )
        });
        let build_file = self.context.root.join(".windsor/.build-id");
        let build = files::text(&self.source, &build_file, &mut Report::default());
        let all = [
            ("BUILD_ID", build.map(|it| it.content.trim().to_owned())),
            ("CONTEXT", Some(self.context.name.clone())),
            ("CONTEXT_ID", text("id")),
            ("DOMAIN", text("dns.domain")),
            ("LOADBALANCER_IP_END", end),
            ("LOADBALANCER_IP_RANGE", range),
            ("LOADBALANCER_IP_START", start),
            ("LOCAL_VOLUME_PATH", volume),
            ("REGISTRY_URL", text("docker.registry_url")),
        ];
        let given = |(name, value): (&str, Option<String>)| {
            let value = value.filter(|it| !it.is_empty())?;
            Some((name.into(), Value::from(value).verbatim()))
        };
        all.into_iter().filter_map(given).collect()
    }

    /// The variables under `substitutions.<owner>` in the values.
    pub(super) fn variables_for(&self, owner: &str, scope: &Scope<'_>, report: &mut Report) -> Map {
        let all = self.values.all.get("substitutions").and_then(Value::as_map);
        let Some(own) = all.and_then(|it| it.get(owner)).filter(|it| !it.is_null()) else {
            return Map::new();
        };
        let problem = || format!("substitutions.{owner} must be a map");
        let written = report.accept(&tree::place(own), own.as_map().ok_or_else(problem));
        written.map_or_else(Map::new, |it| scope.variables(it, report))
    }
}
