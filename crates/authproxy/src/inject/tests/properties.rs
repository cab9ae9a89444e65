//! What holds for any proxies and any pod.

use proptest::{collection::vec, option, prelude::*, sample::select, test_runner::RngSeed};

use super::*;

fn port() -> impl Strategy<Value = u16> {
    prop_oneof![5000..5020_u16, 9091..9096_u16, 9801..9806_u16]
}

fn instance() -> impl Strategy<Value = Value> {
    let tcp = (option::of(port()), "([A-Z])?", "(H)?");
    let tcp = tcp.prop_map(
        |(port, name, host)| json!({"port": port, "portEnvName": name, "hostEnvName": host}),
    );
    let socket = "/[ab]/[cd]".prop_map(|path| json!({"unixSocketPath": path}));
    (prop_oneof![tcp, socket], "p:r:[a-c]").prop_map(|(mut instance, connection)| {
        instance["connectionString"] = connection.into();
        instance
    })
}

fn proxies() -> impl Strategy<Value = Vec<Proxy>> {
    let settings = prop_oneof![
        Just(json!({})),
        Just(json!({"container": {"image": "own:1", "ports": [{"containerPort": 5000}]}})),
        (port(), 0..90).prop_map(
            |(port, delay)| json!({"telemetry": {"httpPort": port}, "maxSigtermDelay": delay})
        ),
    ];
    vec((vec(instance(), 1..4), settings), 1..4).prop_map(|specs| {
        let patch =
            |(instances, settings)| json!({"instances": instances, "authProxyContainer": settings});
        let named = ["x", "y", "z"].into_iter().zip(specs);
        named.map(|(name, it)| proxy(name, patch(it))).collect()
    })
}

/// Any JSON, with the keys that injection looks at.
fn junk() -> impl Strategy<Value = Value> {
    let keys = "metadata annotations spec containers initContainers name env ports containerPort volumes volumeMounts terminationGracePeriodSeconds";
    let keys = Vec::from_iter(keys.split(' '));
    let leaves = vec![
        json!(null),
        json!(true),
        json!(5000),
        json!(u64::MAX),
        json!("csql-shop-x"),
    ];
    select(leaves).prop_recursive(5, 64, 6, move |inner| {
        let fields = vec((select(keys.clone()), inner.clone()), 0..7);
        prop_oneof![
            vec(inner, 0..4).prop_map(Value::from),
            fields.prop_map(Value::from_iter)
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn neither_a_second_injection_nor_another_order_changes_anything(proxies in proxies(), is_native: bool) {
        let (defaults, mut proxies) = (defaults(is_native), Vec::from_iter(&proxies));
        let (mut first, mut reversed) = (pod(), pod());
        let outcome = inject(&mut first, &proxies, &defaults);
        let mut twice = first.clone();
        prop_assert_eq!(&inject(&mut twice, &proxies, &defaults), &outcome);
        proxies.push(proxies[0]);
        proxies.reverse();
        prop_assert_eq!(&inject(&mut reversed, &proxies, &defaults), &outcome);
        prop_assert_eq!(&twice, &first);
        prop_assert_eq!(&reversed, &first);
    }

    #[test]
    fn injection_only_adds(proxies in proxies(), unknown in junk()) {
        let before = Object(json!({
            "newer": unknown,
            "metadata": {"newer": unknown, "annotations": {"team": "shop"}},
            "spec": {
                "newer": unknown,
                "volumes": [{"name": "data", "newer": unknown}],
                "containers": [{"name": "app", "newer": unknown, "env": [{"name": "own", "newer": unknown}]}],
            },
        }));
        let mut after = before.clone();
        let is_injected = inject(&mut after, &Vec::from_iter(&proxies), &defaults(true)).is_ok();
        let changes = json_patch::diff(&before.0, &after.0).0;
        prop_assert_eq!(changes.is_empty(), !is_injected);
        prop_assert!(changes.iter().all(|it| matches!(it, json_patch::PatchOperation::Add(_))));
    }

    #[test]
    fn a_malformed_pod_is_injected_or_refused(
        proxies in proxies(), whole in junk(), parts in vec(junk(), 3), is_native: bool,
    ) {
        let deep = json!({"metadata": parts[0], "spec": {"containers": [parts[1]], "initContainers": parts[2]}});
        for before in [whole, deep].map(Object) {
            let mut pod = before.clone();
            match inject(&mut pod, &Vec::from_iter(&proxies), &defaults(is_native)) {
                Ok(()) => prop_assert!(proxies.iter().all(|it| it.is_carried_by(&pod))),
                Err(_) => prop_assert_eq!(pod, before),
            }
        }
    }
}
