//! Moving into a cluster that is not ready, and whose CRDs are k0s's.

use crate::harness::{fleet::*, *};

/// One test, since each part would cost a control plane of its own.
#[test]
fn an_agent_waits_by_one_watch_for_k0s_s_crds_and_install_leaves_them_alone() {
    let fleet = Fleet::on(Cluster::private());
    let crds = fleet.crds().into_iter();
    let crds =
        Vec::from_iter(crds.map(|crd| crd.labelled("k0s.k0sproject.io/stack", "api-config")));
    assert_the_agent_waits_for(&fleet, &crds);

    let touches_them = |it: &Request| it.is_write() && crds.iter().any(|crd| it.is_about(crd));
    let mut install = fleet.scene.run(&["install", "--controllers=autopilot"]);
    install.succeeds().sent_no(touches_them);
    let mut purge = fleet.scene.run(&["uninstall", "--purge"]);
    purge.succeeds().sent_no(touches_them);
    fleet.cluster.assert_present(&Vec::from_iter(&crds));
}

fn assert_the_agent_waits_for(fleet: &Fleet, crds: &[Object]) {
    let (cluster, controller) = (&fleet.cluster, fleet.machine("c", Role::Controller));
    let reachable = Gate::default();
    let outage = reachable.clone();
    controller.proxy.intercept(move |_| match outage.is_shut() {
        true => Verdict::Drop,
        false => Verdict::Forward,
    });
    let until_reason = |wanted: &dyn Fn(&str) -> bool| {
        (controller.agent()).until_logged(1, |it| {
            it["message"] == "not ready" && wanted(it.text("/reason"))
        });
    };
    let until_missing = |missing: [bool; 3]| {
        (controller.agent()).until_answer("health", "/readyz", |status, said| {
            let lacks = |crd: &Object| said.contains(&format!("{} is missing", crd.name()));
            status == 503 && crds.iter().map(lacks).eq(missing) && !said.contains("established")
        });
    };
    let asked = || controller.agent().requests().len();

    controller.launch(&mut controller.agent_command(Preset::Commands));
    until_reason(&|reason| reason.contains("API server"));
    controller.agent().terminate();
    controller.launch(
        controller
            .agent_command(Preset::Commands)
            .arg("--health-probe-bind-address=127.0.0.1:0"),
    );
    until_reason(&|reason| reason.contains("API server"));
    reachable.open();
    until_reason(&|reason| reason.contains("403"));
    grant_agents(cluster);
    until_missing([true, true, true]);

    fleet.establish(&crds[0]);
    until_missing([false, true, true]);
    let before = asked();
    fleet.establish(&crds[1]);
    until_missing([false, false, true]);
    cluster.delete(&crds[0]);
    until_missing([true, false, true]);
    cluster.until_gone(&crds[0]);
    fleet.establish(&crds[2]);
    until_missing([true, false, false]);
    assert_eq!(asked(), before, "it polls");
    controller.agent().sent_no(Request::is_write);

    fleet.establish(&crds[0]);
    controller.until_logged("registered");
    assert_eq!(
        cluster.get(&controller.target())["status"]["k0sVersion"],
        OLD
    );
    assert_eq!(
        controller.carry_out(&fleet.release(OLD).order()),
        "Completed"
    );
    let mut agent = controller.agent();
    assert_eq!(agent.terminate().times_logged("registered"), 1);
    agent.sent_no(|it| {
        it.path.ends_with("nodes") && !it.is_write() && !it.query.contains(&controller.name)
    });
}
