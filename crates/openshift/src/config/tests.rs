use super::*;
use crate::manager::Manager;

fn source(body: Value) -> Source {
    Ok(Some(Arc::new(Object(body))))
}

fn capabilities(enabled: &[&str]) -> Capabilities {
    let known = ["Build", "DeploymentConfig", "ImageRegistry"];
    let status =
        json!({"capabilities": {"enabledCapabilities": enabled, "knownCapabilities": known}});
    Capabilities::of(&Object(json!({"status": status})), None).unwrap()
}

fn none() -> Sources {
    Sources {
        image: Ok(None),
        network: Ok(None),
        images: Ok(None),
        build: Ok(None),
        api_server: Ok(None),
        feature_gate: Ok(None),
        capabilities: Ok(None),
    }
}

fn fresh(sources: &Sources) -> Value {
    let observed = observe(sources, &Value::Null, Some("4.20"));
    assert_eq!(observed.errors, [""; 0]);
    observed.config.0
}

#[test]
fn with_no_source_only_the_defaults_remain() {
    let last = json!({"dockerPullSecret": {"registryURLs": ["old"]}, "stray": 1});
    let config = observe(&none(), &last, None).config;
    let keys = Vec::from_iter(config.0.as_object().unwrap().keys());
    assert_eq!(keys, ["ingress", "servingInfo"]);
    assert_eq!(config.0["ingress"], json!({"ingressIPNetworkCIDR": ""}));
    assert_eq!(config.text("/servingInfo/minTLSVersion"), "VersionTLS12");
    assert_eq!(config.list("/servingInfo/cipherSuites").len(), 9);
}

#[test]
fn builds_count_only_with_their_capability() {
    let spec = json!({"buildDefaults": {"env": [{"name": "A"}], "imageLabels": [], "gitProxy": {}}, "buildOverrides": {"forcePull": false}});
    let with = |enabled| Sources {
        build: source(json!({"spec": spec})),
        capabilities: Ok(Some(capabilities(enabled))),
        ..none()
    };
    let wanted = json!({"buildDefaults": {"env": [{"name": "A"}], "resources": {}}, "buildOverrides": {"forcePull": false}});
    assert_eq!(fresh(&with(&["Build"]))["build"], wanted);
    assert_eq!(fresh(&with(&[]))["build"], Value::Null);
}

#[test]
fn a_source_that_is_invalid_or_unknown_keeps_its_keys_and_no_others() {
    let last = json!({"ingress": {"ingressIPNetworkCIDR": "10.0.0.0/24"}, "featureGates": ["x"], "deployer": {}});
    let ranges = |it: Value| source(json!({"spec": {"externalIP": {"autoAssignCIDRs": it}}}));
    for (network, cause) in [
        (
            ranges(json!(["10.1.0.0/24", "10.2.0.0/24"])),
            "only one CIDR",
        ),
        (ranges(json!(["10.1.0.0/33"])), "no CIDR"),
        (ranges(json!("10.1.0.0/24")), "invalid type"),
        (Err("forbidden".to_owned()), "forbidden"),
    ] {
        let observed = observe(&Sources { network, ..none() }, &last, None);
        assert_eq!(observed.config.0["ingress"], last["ingress"]);
        assert_eq!(observed.config.0["featureGates"], Value::Null);
        assert!(observed.errors[0].contains(cause), "{:?}", observed.errors);
    }
}

#[test]
fn the_gate_is_that_of_the_operators_version() {
    let gate = json!([{"name": "BuildCSIVolumes"}]);
    for (ours, wanted) in [
        (
            json!({"version": "4.20", "enabled": gate}),
            json!(["BuildCSIVolumes=true"]),
        ),
        (
            json!({"version": "4.20", "disabled": gate}),
            json!(["BuildCSIVolumes=false"]),
        ),
        (
            json!({"version": "4.20", "enabled": [{"name": "Other"}]}),
            json!([]),
        ),
    ] {
        let all = json!([{"version": "4.19", "enabled": gate}, ours]);
        let feature_gate = source(json!({"status": {"featureGates": all}}));
        let sources = Sources {
            feature_gate,
            ..none()
        };
        assert_eq!(fresh(&sources)["featureGates"], wanted);
        assert!(observe(&sources, &Value::Null, Some("4.21")).errors[0].contains("4.21"));
    }
}

#[test]
fn each_profile_has_its_version_and_ciphers() {
    let custom = json!({"minTLSVersion": "VersionTLS11", "ciphers": ["DHE-RSA-AES128-GCM-SHA256", "AES128-SHA"]});
    for (profile, version, count, last) in [
        (
            json!({"type": "Old"}),
            "10",
            21,
            "TLS_RSA_WITH_3DES_EDE_CBC_SHA",
        ),
        (
            json!({"type": "Modern"}),
            "13",
            3,
            "TLS_CHACHA20_POLY1305_SHA256",
        ),
        (
            json!({"type": "Custom", "custom": custom}),
            "11",
            1,
            "TLS_RSA_WITH_AES_128_CBC_SHA",
        ),
        (
            json!({"type": "Custom"}),
            "12",
            9,
            "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256",
        ),
    ] {
        let api_server = source(json!({"spec": {"tlsSecurityProfile": profile}}));
        let config = Object(fresh(&Sources {
            api_server,
            ..none()
        }));
        let ciphers = config.list("/servingInfo/cipherSuites");
        assert_eq!(
            config.text("/servingInfo/minTLSVersion"),
            format!("VersionTLS{version}")
        );
        assert_eq!((ciphers.len(), ciphers.last()), (count, Some(&json!(last))));
    }
}

#[test]
fn controllers_are_sorted_by_name_and_follow_the_capabilities() {
    let all = capabilities(&["DeploymentConfig", "ImageRegistry"]).controllers();
    assert!(all.is_sorted_by_key(|it| it.trim_start_matches('-')));
    let off = all
        .iter()
        .filter_map(|it| it.strip_prefix("-openshift.io/"));
    let wanted = "build build-config-change builder-rolebindings builder-serviceaccount default-rolebindings";
    assert_eq!(Vec::from_iter(off).join(" "), wanted);
}

#[test]
fn the_registry_is_surely_off_only_if_a_status_says_so() {
    let cases = [
        (&["ImageRegistry"][..], &[][..], true),
        (&["Console"], &[], false),
        (&[], &[], false),
        (&[], &["Removed", "Ready"], true),
        (&[], &["Ready", "Removed"], false),
    ];
    for (known, reasons, is_off) in cases {
        let version = json!({"status": {"capabilities": {"knownCapabilities": known}}});
        let conditions = Vec::from_iter(reasons.iter().map(|it| json!({"reason": it})));
        let registry = Object(json!({"status": {"conditions": conditions}}));
        let found = Capabilities::of(&Object(version), Some(&registry)).unwrap();
        assert_eq!(
            found.is_registry_surely_off(),
            is_off,
            "{known:?} {reasons:?}"
        );
    }
}

#[test]
fn later_layers_win_and_one_of_another_kind_is_refused() {
    let observed = json!({"a": {"list": [1, 2], "kept": 1, "gone": 1}});
    let file =
        |manager, overrides| layered(manager, &Capabilities::default(), &observed, &overrides);
    let parsed = |manager, overrides| {
        serde_json::from_str::<Value>(&file(manager, overrides).unwrap()).unwrap()
    };
    let main = parsed(Manager::Main, json!({"a": {"list": [3], "gone": null}}));
    assert_eq!(main["a"], json!({"list": [3], "kept": 1, "gone": null}));
    assert_eq!(
        main["controllers"],
        json!(["*", "-openshift.io/default-rolebindings"])
    );
    assert_eq!(
        parsed(Manager::Route, Value::Null)["controllers"],
        Value::Null
    );
    for bad in [
        json!({"kind": "Other"}),
        json!({"apiVersion": "v1"}),
        json!([]),
    ] {
        assert!(
            file(Manager::Main, bad)
                .unwrap_err()
                .contains("unsupportedConfigOverrides")
        );
    }
}
