//! A large schema is compressed in memory, which must show nowhere.

use serde_json::{Value, json};

use crate::{harness::*, plan::changes};

const SCHEMA: &str = "/spec/versions/0/schema/openAPIV3Schema";

fn with_large_schema(crd: &Object, maximum: u32) -> Object {
    let mut crd = crd.clone();
    *crd.0.pointer_mut(SCHEMA).unwrap() = json!({
        "type": "object",
        "description": "It expands $(NAME) and keeps $$(NAME).".repeat(1000),
        "properties": {"size": {"type": "integer", "maximum": maximum}},
    });
    crd
}

#[test]
fn a_large_schema_is_rendered_applied_repaired_and_planned_whole() {
    let scene = Scene::new();
    let small = scene.new_kind().crd();
    let [crd, edited] = [5, 6].map(|it| with_large_schema(&small, it));
    let assert_live_is = |wanted: &Object| {
        assert_eq!(
            scene.cluster.get(&crd).pointer(SCHEMA),
            wanted.pointer(SCHEMA)
        );
    };
    scene.declare(&[component("kinds", &[&crd])]);
    let mut render = scene.run(&["render", "files", "-o", "json"]);
    let rendered: Value = serde_json::from_str(&render.succeeds().stdout()).unwrap();
    assert_eq!(rendered.pointer(SCHEMA), crd.pointer(SCHEMA));

    scene.up(&[]).succeeds();
    assert_live_is(&crd);
    scene.up(&[]).succeeds().sent_no(scene.any_change());

    let edit = json!({"spec": {"versions": edited["spec"]["versions"]}});
    scene.cluster.patch(&crd, edit);
    scene.up(&[]).succeeds();
    assert_live_is(&crd);

    scene.declare(&[component("kinds", &[&edited])]);
    let field = "spec.versions[v1].schema.openAPIV3Schema.properties.size.maximum";
    changes(&scene.plan(&[], 3))[0].assert_holds(&[field]);
    scene.up(&[]).succeeds();
    assert_live_is(&edited);
    scene.down(&[]).succeeds();
}
