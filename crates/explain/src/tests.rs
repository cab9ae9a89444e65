//! The text at 80 columns, with and without colour, and what becomes of hostile names.

use serde_json::json;
use windlass_component::{
    event::{Direction, ObjectRef, Remark, State},
    plan::{Change, ComponentEffect, ComponentPreview, FieldChange, Preview, Restart, Verb},
};
use windlass_engine::{ObjectId, kinds};

use crate::{
    Screen,
    graph::{Edge, Graph, Node},
    plan::{Infrastructure, Plan, ResourceChange},
    why::{Explanation, Finding},
};

const HOSTILE: &str = "a\"]; b --> c\n```\n<img src=x>\u{1b}[2J\u{202e}\\";

fn plan(name: &str) -> Plan {
    let id = |kind| ObjectId::new(kind, "shop", name);
    let field = |path: &str, before, after| FieldChange {
        path: path.to_owned(),
        before: Some(before),
        after: Some(after),
    };
    let settings = |level| json!(format!("a: 1\nb: 2\nc: 3\nlevel: {level}\nd: 4\n"));
    let changes = vec![
        Change {
            unknown: Some("not checked: its namespace comes first".into()),
            ..Change::new(Verb::Create, id(kinds::SERVICE))
        },
        Change {
            fields: vec![
                field("data.file", settings("info"), settings(name)),
                field("data.port", json!("80"), json!(80)),
            ],
            ..Change::new(Verb::Change, id(kinds::CONFIG_MAP))
        },
        Change {
            reason: Some(
                "spec.storageClassName cannot be changed, which is a long enough reason to wrap"
                    .into(),
            ),
            ..Change::new(Verb::Replace, id(kinds::CLAIM))
        },
        Change::new(Verb::Prune, id(kinds::JOB)),
    ];
    let component = ComponentPreview {
        component: format!("shop.{name}"),
        effect: ComponentEffect::Changed,
        note: None,
        settings: Vec::new(),
        changes,
    };
    let restart = Restart {
        object: ObjectRef(id(kinds::DEPLOYMENT)),
        reasons: vec![format!("{} changes", id(kinds::CONFIG_MAP))],
        certain: true,
    };
    let resources = vec![ResourceChange {
        action: "create".into(),
        address: format!("queue.{name}"),
    }];
    Plan {
        terraform: vec![Infrastructure {
            component: name.into(),
            effect: ComponentEffect::New,
            resources,
            unknown: None,
        }],
        cluster: Preview {
            components: vec![component],
            restarts: vec![restart],
            volumes: vec![Remark::new(id(kinds::CLAIM), "it is replaced")],
            ..Preview::empty(name, Direction::Up)
        },
        unknown: None,
    }
}

fn explanation(name: &str) -> Explanation {
    let finding = |kind, says: &str, help: Option<&str>, causes| Finding {
        object: ObjectRef(ObjectId::new(kind, "shop", name)),
        says: says.to_owned(),
        help: help.map(str::to_owned),
        causes,
        log: None,
        failed: None,
    };
    let help = "see that the provisioner disks.example of StorageClass fast runs, and read its log";
    let causes = vec![
        finding(
            kinds::CLAIM,
            "it is not bound to a volume",
            Some(help),
            Vec::new(),
        ),
        finding(kinds::SECRET, "it does not exist", Some(name), Vec::new()),
    ];
    let pod = finding(
        kinds::POD,
        "it cannot be scheduled: 0/3 nodes are available: pod has unbound immediate PersistentVolumeClaims.",
        None,
        causes,
    );
    Explanation {
        is_well: false,
        finding: finding(kinds::STATEFUL_SET, "0 of 1 pods ready", None, vec![pod]),
        roots: Vec::new(),
        owners: vec![ObjectRef(ObjectId::new(
            windlass_component::components().kind,
            "",
            name,
        ))],
        unread: Vec::new(),
    }
}

fn node(name: &str, state: State, edges: &[(&str, Option<&str>)]) -> Node {
    let edge = |(to, reason): &(&str, Option<&str>)| Edge {
        component: (*to).to_owned(),
        reason: reason.map(str::to_owned),
    };
    Node {
        component: name.to_owned(),
        state: Some(state),
        message: "a message".into(),
        objects: 1,
        depends_on: edges.iter().map(edge).collect(),
    }
}

fn graph(name: &str) -> Graph {
    let reason = format!(
        "Deployment shop/{name} needs Namespace shop, which makes this line too long for 80 columns"
    );
    Graph(vec![
        node("base", State::Ready, &[]),
        node(name, State::Failed, &[("base", Some(&reason))]),
        node("cache", State::Ready, &[("base", None)]),
        node(
            "web",
            State::Waiting,
            &[("cache", None), (name, None), ("elsewhere", None)],
        ),
    ])
}

fn texts(name: &str, screen: Screen) -> [(&'static str, String); 3] {
    [
        ("plan", plan(name).text(screen)),
        ("why", explanation(name).text(screen)),
        ("graph", graph(name).tree(screen)),
    ]
}

#[test]
fn text_fits_80_columns_and_colour_adds_nothing_else() {
    let [plain, painted] = [false, true].map(|colors| {
        texts(
            "api",
            Screen {
                colors,
                width: Some(80),
            },
        )
    });
    for ((name, plain), (_, painted)) in plain.into_iter().zip(painted) {
        assert!(plain.lines().all(|it| it.chars().count() <= 80), "{plain}");
        assert_eq!(console::strip_ansi_codes(&painted), plain);
        insta::assert_snapshot!(name, plain);
        insta::assert_snapshot!(format!("{name}_in_colour"), painted.replace('\u{1b}', "␛"));
    }
}

#[test]
fn the_other_formats() {
    insta::assert_snapshot!("markdown", plan("api").markdown());
    insta::assert_snapshot!("dot", graph("api").dot());
    insta::assert_snapshot!("mermaid", graph("api").mermaid());
}

#[test]
fn a_hostile_name_adds_no_control_and_no_line_but_to_a_diff() {
    for ((name, hostile), (_, tame)) in texts(HOSTILE, Screen::default())
        .into_iter()
        .zip(texts("api", Screen::default()))
    {
        assert!(crate::safe::is_harmless(&hostile), "{hostile}");
        let of_diff = if name == "plan" { 2 } else { 0 };
        assert_eq!(
            hostile.lines().count(),
            tame.lines().count() + of_diff,
            "{hostile}"
        );
    }
}

#[test]
fn a_hostile_name_stays_inside_its_quotes_and_its_fence() {
    let outside = |text: String| {
        String::from_iter(
            text.replace(r"\\", "")
                .replace("\\\"", "")
                .split('"')
                .step_by(2),
        )
    };
    assert_eq!(outside(graph(HOSTILE).dot()), outside(graph("api").dot()));
    assert_eq!(
        outside(graph(HOSTILE).mermaid()),
        outside(graph("api").mermaid())
    );
    assert!(
        !graph(HOSTILE).mermaid().contains(['`', '\\'])
            && !graph(HOSTILE).mermaid().contains("<img")
    );

    let markdown = plan(HOSTILE).markdown();
    let parts = Vec::from_iter(markdown.split("````"));
    assert!(
        matches!(parts[..], [summary, _, "\n"] if !summary.contains(['<', '`', '['])),
        "{markdown}"
    );
    assert!(crate::safe::is_harmless(&markdown));
}

#[test]
fn a_long_chain_takes_room_in_proportion() {
    let names = Vec::from_iter((0..10_000).map(|it| format!("c{it}")));
    let chain = names
        .windows(2)
        .map(|it| node(&it[1], State::Ready, &[(&it[0], None)]));
    let tree = Graph(chain.collect()).tree(Screen::default());
    assert!(tree.lines().all(|it| it.chars().count() < 80) && tree.contains("c9999"));
}
