//! The swap of the binary, and the restart, under each preset.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::harness::fleet::*;

#[test]
fn a_running_version_is_passed_over_unless_forced_and_then_restarted_once() {
    let fleet = Fleet::without_operator();
    let (worker, same) = (fleet.worker("w"), fleet.release(OLD));

    assert_eq!(worker.carry_out(&same.order()), "Completed");
    assert_eq!(fleet.downloads(&same), 0);
    worker.assert_untouched();

    let rebuilt = fleet.publish(OLD, &format!("{}# rebuilt\n", same.content));
    assert_eq!(worker.carry_out(&rebuilt.order().forced()), "Completed");
    worker.assert_upgraded(&rebuilt);
}

#[test]
fn the_configured_binary_is_swapped_and_no_shell_sees_the_restart_command() {
    let fleet = Fleet::without_operator();
    let (worker, release) = (fleet.machine("w", Role::Worker), fleet.release(NEW));
    worker.launch(&mut worker.agent_command(Preset::K3s));

    assert_eq!(worker.carry_out(&release.order()), "Completed");
    worker.assert_upgraded(&release);
    let mode = fs::metadata(worker.path("bin/node")).unwrap().permissions();
    assert_eq!(mode.mode() & 0o777, 0o755);
    let arguments = worker.read("arguments");
    assert_eq!(arguments, "$HOME\ntwo words\n*\n;\n>redirected\n");
}

#[test]
fn k0s_is_asked_through_its_socket_and_restarted_by_sigterm() {
    let fleet = Fleet::without_operator();
    let controller = fleet.machine("c", Role::ControllerAndWorker);
    controller.launch(&mut controller.agent_command(Preset::K0s));
    controller.until_logged("registered");
    let registered = fleet.cluster.get(&controller.target());
    let mode = &registered["metadata"]["annotations"]["autopilot.k0sproject.io/mode"];
    assert_eq!(mode, "controller+worker");
    assert_eq!(registered["status"]["k0sVersion"], OLD);
    for (kind, address) in [("InternalIP", "127.0.0.1"), ("Hostname", &controller.name)] {
        let address = serde_json::json!({"type": kind, "address": address});
        assert!(registered.list("/status/addresses").contains(&address));
    }

    let release = fleet.release(NEW);
    assert_eq!(controller.carry_out(&release.order()), "Completed");
    controller.assert_upgraded(&release);
    (fleet.cluster).until(&registered, |it| it["status"]["k0sVersion"] == NEW);
}

#[test]
fn a_download_that_is_lost_or_altered_during_the_drain_is_not_applied() {
    let fleet = Fleet::without_operator();
    for (name, altered) in [("lost", false), ("altered", true)] {
        let (worker, release) = (fleet.worker(name), fleet.release(NEW));
        worker.send(&release.order());
        worker.until_step("Cordoning");
        fleet.web.serve(&release.path, [Reply::status(404)]);
        let download = worker.path("bin/node.tmp");
        fs::remove_file(&download).unwrap();
        if altered {
            fs::write(&download, format!("{}# altered\n", release.content)).unwrap();
        }
        worker.advance("ApplyingUpdate");

        assert!(worker.lead().starts_with("Failed"));
        worker.assert_untouched();
    }
}
