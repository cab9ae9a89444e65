//! What comes from the server reaches the node whole and verified, or not at all.

use crate::harness::{fleet::*, *};

#[test]
fn a_bad_file_leaves_the_old_binary_and_is_not_fetched_again() {
    let fleet = Fleet::without_operator();
    let worker = fleet.worker("w");
    let wrong_hash = Release {
        sha256: "0".repeat(64),
        ..fleet.release(NEW)
    };
    let missing = fleet.release(NEW);
    fleet.web.serve(&missing.path, [Reply::status(404)]);
    let no_program = fleet.publish(NEW, "#!/no/such/interpreter\n");
    let crashing = fleet.publish(NEW, "#!/bin/sh\nexit 3\n");
    let mislabelled = fleet.publish(NEW, &script(NEWER, "true"));

    for (release, end, reason) in [
        (&wrong_hash, "FailedDownload", &*wrong_hash.sha256),
        (&missing, "FailedDownload", "404"),
        (&no_program, "Failed", "run"),
        (&crashing, "Failed", "3"),
        (&mislabelled, "Failed", NEWER),
    ] {
        assert_eq!(worker.carry_out(&release.order()), end, "{reason}");
        worker.assert_explains(&[reason]);
        worker.assert_untouched();
        assert_eq!(fleet.downloads(release), 1, "{reason}");
    }

    let good = fleet.release(NEW);
    assert_eq!(worker.carry_out(&good.order()), "Completed");
    worker.assert_upgraded(&good);
}

#[test]
fn a_full_disk_leaves_the_old_binary_and_no_partial_file() {
    let fleet = Fleet::without_operator();
    let worker = fleet.machine("w", Role::Worker);
    let agent = worker.agent_command(Preset::Commands);
    worker.launch_after("trap '' XFSZ; ulimit -f 64", &agent);
    let padding = "#".repeat(200_000);
    let large = fleet.publish(NEW, &(fleet.release(NEW).content + &padding));

    assert_eq!(worker.carry_out(&large.order()), "FailedDownload");
    worker.assert_explains(&["too large"]);
    worker.assert_untouched();

    assert_eq!(worker.carry_out(&large.bundle_order()), "FailedDownload");
    assert_eq!(worker.files("data/images"), [""; 0]);
}

#[test]
fn a_download_is_tried_again_after_an_error_a_break_or_a_stall() {
    let fleet = Fleet::without_operator();
    let worker = fleet.machine("w", Role::Worker);
    worker.start_agent(&["--download-attempts=2", "--download-stall-timeout=1s"]);

    let broken = fleet.release(NEW);
    fleet.web.serve(&broken.path, [broken.reply().cut()]);
    assert_eq!(worker.carry_out(&broken.order()), "FailedDownload");
    assert_eq!(fleet.downloads(&broken), 2);
    worker.assert_untouched();

    let (flaky, mirror) = (fleet.release(NEW), fleet.release(NEW));
    let redirect = Reply::status(302).header("Location", &mirror.url);
    fleet.web.serve(&flaky.path, [Reply::status(503), redirect]);
    assert_eq!(worker.carry_out(&flaky.order()), "Completed");
    assert_eq!([&flaky, &mirror].map(|it| fleet.downloads(it)), [2, 1]);
    worker.assert_upgraded(&flaky);

    let (stalling, never) = (fleet.release(NEWER), Gate::default());
    let replies = [stalling.reply().held(&never), stalling.reply()];
    fleet.web.serve(&stalling.path, replies);
    assert_eq!(worker.carry_out(&stalling.order()), "Completed");
    worker.assert_runs(&stalling);
    never.open();
}

#[test]
fn a_bundle_lands_in_the_images_folder_whatever_the_server_calls_it() {
    let fleet = Fleet::without_operator();
    let machine = fleet.worker("w");
    let outside = machine.path("absolute.tar");
    for (disposition, name) in [
        (r#"filename="images.tar""#.into(), Some("images.tar")),
        (r#"filename="../up.tar""#.into(), Some("up.tar")),
        (format!("filename={outside:?}"), Some("absolute.tar")),
        ("filename*=UTF-8''..%2F..%2Fbin%2Fnode".into(), None),
        (r#"filename="..""#.into(), None),
    ] {
        let (bundle, before) = (
            fleet.publish(NEW, &disposition),
            machine.files("data/images"),
        );
        let disposition = format!("attachment; {disposition}");
        let reply = bundle.reply().header("Content-Disposition", &disposition);
        fleet.web.serve(&bundle.path, [reply]);
        assert_eq!(machine.carry_out(&bundle.bundle_order()), "Completed");

        let mut landed = machine.files("data/images");
        landed.retain(|file| !before.contains(file));
        assert_eq!(landed.len(), 1, "{disposition} gave {landed:?}");
        assert!(name.is_none_or(|name| name == landed[0]), "{landed:?}");
        let content = machine.read(&format!("data/images/{}", landed[0]));
        assert_eq!(content, bundle.content);
    }
    assert_eq!(machine.files("data"), ["images"]);
    assert!(!outside.exists());
    machine.assert_untouched();

    let bundle = fleet.publish(NEW, "images");
    let redirect = Reply::status(307).header("Location", "/final/bundle.tar?signature=x");
    fleet.web.serve(&bundle.path, [redirect]);
    fleet.web.serve("/final/bundle.tar", [bundle.reply()]);
    assert_eq!(machine.carry_out(&bundle.bundle_order()), "Completed");
    assert_eq!(machine.read("data/images/bundle.tar"), "images");
}

#[test]
fn a_download_goes_through_the_proxy_that_the_environment_names() {
    let fleet = Fleet::without_operator();
    let worker = fleet.machine("w", Role::Worker);
    let mut release = fleet.release(NEW);
    // Only a proxy is asked for a whole URL.
    release.url = format!("{}/elsewhere", fleet.web.url);
    fleet.web.serve(&release.url, [release.reply()]);
    let mut agent = worker.agent_command(Preset::Commands);
    worker.launch(agent.env("HTTP_PROXY", &fleet.web.url));

    assert_eq!(worker.carry_out(&release.order()), "Completed");
    worker.assert_upgraded(&release);
}

#[test]
fn a_server_is_trusted_only_if_its_authority_is_known() {
    let fleet = Fleet::without_operator();
    let worker = fleet.machine("w", Role::Worker);
    let order = Release {
        url: worker.readyz_url(),
        sha256: String::new(),
        ..fleet.release(NEW)
    }
    .bundle_order();
    worker.start_agent(&["--download-attempts=1"]);
    assert_eq!(worker.carry_out(&order), "FailedDownload");
    worker.assert_explains(&["certificate"]);

    worker.start_agent(&["--ca-file", worker.ca_file().to_str().unwrap()]);
    assert_eq!(worker.carry_out(&order), "Completed");
    assert_eq!(worker.files("data/images"), ["readyz"]);
}

#[test]
fn without_a_hash_nothing_is_fetched_over_plain_http_even_after_a_redirect() {
    let fleet = Fleet::without_operator();
    let (worker, release) = (fleet.machine("w", Role::Worker), fleet.release(NEW));
    worker.start_agent(&["--ca-file", worker.ca_file().to_str().unwrap()]);
    let front = redirecting_to(&release.url);
    let unverified = |url: &str| Release {
        url: url.to_owned(),
        sha256: String::new(),
        ..release.clone()
    };

    for source in [unverified(&release.url), unverified(&front.url)] {
        for order in [source.order(), source.bundle_order()] {
            assert_eq!(worker.carry_out(&order), "FailedDownload");
            worker.assert_explains(&["plain HTTP", "sha256"]);
        }
    }
    assert_eq!(fleet.downloads(&release), 0);
    worker.assert_untouched();

    let verified = Release {
        url: front.url.clone(),
        ..release
    };
    assert_eq!(worker.carry_out(&verified.order()), "Completed");
}
