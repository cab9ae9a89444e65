//! No other user of the machine can read a state or a plan.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use windlass_terraform::*;

use crate::project::{Project, no_inputs};

const SCRATCH: &str = ".windsor/contexts/dev";

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[tokio::test]
async fn the_folders_of_state_are_private_also_if_they_were_there_before() {
    let project = Project::new();
    let components = [project.plain("net/vpc", &[])];
    project.up(&components).await.unwrap();
    let folder = |name| project.path(SCRATCH).join(name);
    for name in [
        "",
        ".tfstate",
        ".tfstate/net/vpc",
        ".terraform/net/vpc",
        "terraform/net",
    ] {
        assert_eq!(mode(&folder(name)), 0o700, "{name}");
    }
    let earlier = [".tfstate", ".terraform"].map(folder);
    for folder in &earlier {
        fs::set_permissions(folder, Permissions::from_mode(0o755)).unwrap();
    }
    project.up(&components).await.unwrap();
    assert_eq!(earlier.map(|it| mode(&it)), [0o700; 2]);
}

#[tokio::test]
async fn a_state_beside_its_module_is_private() {
    let mut project = Project::new();
    project.workspace.backend.kind = BackendKind::None;
    project.up(&[project.plain("a", &[])]).await.unwrap();
    assert_eq!(mode(&project.path("terraform/a/terraform.tfstate")), 0o600);
}

#[tokio::test]
async fn a_plan_is_private_and_is_removed_whatever_the_answer() {
    let project = Project::new();
    let components = [project.plain("a", &[])];
    project.up(&components).await.unwrap();
    project.write("terraform/a/main.tf", "");
    let plans = project.path(SCRATCH).join(".plans");
    for answer in [false, true] {
        let folder = plans.clone();
        let callbacks = project.callbacks().with_consent(move |_| {
            let own = fs::read_dir(&folder)
                .unwrap()
                .next()
                .unwrap()
                .unwrap()
                .path();
            assert_eq!([mode(&own), mode(&own.join("tfplan"))], [0o700, 0o600]);
            async move { answer }
        });
        let applied = project
            .check(&components)
            .apply(&no_inputs, &callbacks)
            .await;
        assert_eq!(applied.is_ok(), answer);
        assert!(!plans.exists());
    }
    project.write(&format!("{SCRATCH}/.plans/of-a-killed-run/tfplan"), "");
    project.down(&components).await.unwrap();
    assert!(!plans.exists());
}
