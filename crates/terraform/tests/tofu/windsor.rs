//! State that Windsor left, in the layout of either 0.7 or 0.9.

use serde_json::json;
use windlass_terraform::*;

use crate::project::Project;

const OLD: &str = "contexts/dev/.tfstate/team/net/vpc/terraform.tfstate";
const NEW: &str = ".windsor/contexts/dev/.tfstate/team/net/vpc/terraform.tfstate";

fn state(lineage: &str) -> String {
    let resource = json!({
        "module": "module.main", "mode": "managed", "type": "terraform_data", "name": "it",
        "provider": "provider[\"terraform.io/builtin/terraform\"]",
        "instances": [{"schema_version": 0, "attributes": {"id": "left"}}],
    });
    let state = json!({
        "version": 4, "terraform_version": "1.7.0", "serial": 3, "lineage": lineage,
        "resources": [resource],
    });
    state.to_string()
}

fn project() -> (Project, [Component; 1]) {
    let mut project = Project::new();
    project.workspace.backend.prefix = "team".into();
    let mut component = project.plain("net/vpc", &[]);
    component.module = Module::Source {
        root: project.path(""),
        path_prefix: "terraform".into(),
    };
    (project, [component])
}

#[tokio::test]
async fn state_is_used_where_it_is() {
    for (file, other, shim) in [
        (OLD, NEW, ".windsor/.tf_modules/net/vpc/main.tf"),
        (NEW, OLD, ".windsor/contexts/dev/terraform/net/vpc/main.tf"),
    ] {
        let (project, components) = project();
        project.write(file, &state("a"));
        let outputs = project.up(&components).await.unwrap();
        assert_eq!(outputs["net/vpc"]["id"].value, "left");
        assert!(project.path(shim).exists() && !project.path(other).exists());
        project.down(&components).await.unwrap();
        assert_eq!(project.log(), "-net/vpc");
    }
}

#[test]
fn two_unrelated_states_are_refused() {
    let (project, components) = project();
    project.write(OLD, &state("a"));
    project.write(NEW, &state("b").replace("left", "other"));
    let checked = Terraform::check(project.workspace.clone(), components.into());
    assert!(
        checked
            .err()
            .unwrap()
            .to_string()
            .contains("different states")
    );
}
