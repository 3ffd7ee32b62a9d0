//! `semroute status`, where no browser is needed.

use crate::{
    api::serve,
    support::{Output, Service, Workspace, eventually, free_port, run},
};

fn status(workspace: &Workspace, service: &Service) -> Output {
    run(workspace.command(&["status"]).env("TEST_LISTEN", &service.address))
}

#[test]
fn it_finds_the_instance_through_a_config_that_is_refused_and_shows_no_secret() {
    let workspace = Workspace::orders();
    workspace.configure("http: {listen: '${TEST_LISTEN}', token: hunter2}");
    let service = serve(&workspace);
    status(&workspace, &service).expect_status(0).expect_text("serving, with no problem");

    let config = workspace.read("semroute.yaml");
    workspace.write("semroute.yaml", &format!("\u{feff}{config}\nrotues: []\n").replace('\n', "\r\n"));
    let told = eventually("the refusal", || {
        Some(status(&workspace, &service)).filter(|told| told.stdout.contains("1 problem"))
    });
    let told = told.expect_status(0).expect_text("warning: config_refused").expect_text("did you mean `routes`");
    assert!(!told.stdout.contains("hunter2"));

    workspace.write("semroute.yaml", &format!("{config}routes: [\n"));
    status(&workspace, &service).expect_status(1).expect_text("name it with --url");
    let elsewhere = || workspace.command(&["status", "--url", &service.url("")]);
    run(elsewhere().env_remove("SEMROUTE_TOKEN")).expect_status(1).expect_text("$SEMROUTE_TOKEN");
    run(elsewhere().env("SEMROUTE_TOKEN", "hunter2")).expect_status(0).expect_text("config_refused");
}

#[test]
fn a_snapshot_is_a_warning_before_it_expires_and_critical_after() {
    let workspace = Workspace::orders();
    let service = serve(&workspace);
    workspace.run(&[
        "sign",
        "catalog",
        "--key",
        "board.key",
        "--out",
        "messaging.snapshot.json",
        "--expires-in",
        "16s",
    ]);
    for (told, exit) in [("warning: snapshot_expiring", 0), ("critical: snapshot_expired", 1)] {
        eventually(told, || Some(status(&workspace, &service)).filter(|status| status.stdout.contains(told)))
            .expect_status(exit);
    }
    workspace.sign();
    eventually("the new snapshot", || status(&workspace, &service).stdout.contains("with no problem"));
}

#[test]
fn without_an_instance_it_fails_and_says_where_it_asked() {
    let (workspace, port) = (Workspace::orders(), free_port());
    workspace.configure(&format!("http: {{listen: '0.0.0.0:{port}', token: t}}"));
    workspace.fail(&["status"]).expect_text(&format!("127.0.0.1:{port}")).expect_text("unreachable");
    workspace.configure("http: false");
    workspace.fail(&["status"]).expect_text("`http: false`");
    workspace.fail(&["status", "--url", &format!("localhost:{port}")]).expect_text("starts with http://");
}
