//! A router whose teams edit their files.

use super::*;
use crate::support::{Browser, Response, StandIn};

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn each_breach_keeps_its_teams_last_good_routes_while_another_teams_change_takes_effect() {
    let (kafka, server) = (Kafka::shared(), StandIn::start(|_| Response::new(200, "")));
    let workspace = shop_of_all_bounds(&server.address);
    kafka.create_topic(&workspace.topic("in"), 1);
    let teams = || BREACHES.iter().map(|(team, ..)| *team);
    teams().for_each(|team| write_team(&workspace, team, "routes: [{CLEAN}]", ""));
    let command = || {
        let mut command = workspace.command(&["run"]);
        command.env("ROOT_SECRET", ROOT_SECRET);
        command
    };
    let mut service = start(&mut command());
    let own = || teams().map(|team| format!("{team}/{team}"));
    expect_state(&service, &sorted(own()), "");

    BREACHES.iter().for_each(|(team, _, text, _)| write_team(&workspace, team, text, &server.address));
    workspace.write(&file_of("other"), &routes("other", &["new"]));
    let in_force = sorted(own().chain(["other/new".to_owned()]));
    let refused = sorted(teams().map(|team| format!("{team}/routes.yaml")));
    expect_state(&service, &in_force, &refused);
    kafka.produce(&[order(&workspace, "1")]);
    kafka.wait_for(&workspace.topic("other.new"), 1);
    let status = service.get("/v1/status").json_body();
    for (team, _, _, wanted) in BREACHES {
        let problem =
            status["problems"].as_array().unwrap().iter().find(|one| one["subject"] == file_of(team)).unwrap();
        let cause = problem["cause"].as_str().unwrap();
        assert!(problem["code"] == "team_file_refused" && cause.contains(wanted), "{team}: {problem}");
        assert_eq!(service.metric("semroute_team_file_refused", &[("team", team)]), 1.0);
    }
    assert_eq!(service.metric("semroute_team_file_refused", &[]), BREACHES.len() as f64);
    assert_eq!(service.metric("semroute_route_team", &[("route", "new"), ("team", "other")]), 1.0);
    assert_eq!(service.metric("semroute_config_refused", &[]), 0.0);
    service.stop();
    assert!(!format!("{status}{}", service.log()).contains(ROOT_SECRET));

    // An instance that has never seen the good files.
    std::fs::remove_dir_all(workspace.path(".semroute")).unwrap();
    let mut service = start(&mut command());
    expect_state(&service, &in_force, &refused);
    assert_eq!(service.get("/v1/status").json_body()["routesDigest"], status["routesDigest"]);
    kafka.produce(&[order(&workspace, "2")]);
    kafka.wait_for(&workspace.topic("other.new"), 2);
    service.stop();
    for team in teams() {
        let copies: Vec<_> = kafka.read(&workspace.topic(team)).iter().map(Record::data).collect();
        assert_eq!(copies, [json!({"orderId": "1"}), json!({"orderId": "2"})], "{team}");
    }
    assert_eq!((kafka.partitions(&workspace.topic("ledger")), server.requests().len()), (0, 0));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn names_stay_with_their_owners_as_files_come_go_and_are_renamed() {
    let (kafka, workspace) = (Kafka::shared(), shop([("a", ""), ("b", ""), ("c", "")]));
    kafka.create_topic(&workspace.topic("in"), 1);
    let remove = |file: &str| std::fs::remove_file(workspace.path(file)).unwrap();
    workspace.write(&file_of("b"), &routes("b", &["x", "y"]));
    workspace.write(&file_of("c"), &routes("c", &["z"]));
    let mut service = workspace.start();

    // The newcomer comes first in `include`.
    workspace.write(&file_of("a"), &routes("a", &["x"]));
    workspace.write("teams/b/renamed.yaml", &workspace.read(&file_of("b")));
    remove(&file_of("b"));
    remove(&file_of("c"));
    expect_state(&service, "b/x b/y", "a/routes.yaml");
    eventually("the state topic to follow", || {
        last_good(&workspace).iter().map(|(path, _)| path).eq(["teams/b/renamed.yaml"])
    });
    assert_eq!(service.metric("semroute_route_team", &[]), 2.0);
    service.stop();

    // A deleted file does not come back with a typo, and one that is renamed with a typo is not taken for deleted.
    workspace.write(&file_of("c"), "routes: [{name: z");
    workspace.write("teams/b/again.yaml", &routes("b", &["x", "y"]).replace("concept", "concpet"));
    remove("teams/b/renamed.yaml");
    let mut service = workspace.start();
    expect_state(&service, "b/x b/y", "a/routes.yaml b/again.yaml b/renamed.yaml c/routes.yaml");

    // A tighter bound counts for the last good text too.
    remove(&file_of("a"));
    remove(&file_of("c"));
    include(&workspace, [("a", ""), ("b", "topics: [$PREFIX.b.x]")]);
    expect_state(&service, "b/x", "b/again.yaml b/renamed.yaml");
    let status = service.get("/v1/status").text();
    assert!(status.contains("no event reaches the route `y`, and its other routes and triggers stay"), "{status}");

    let sound = workspace.read("semroute.yaml");
    workspace.edit("semroute.yaml", "name: placed", "name: x");
    eventually("the main file to be the newcomer", || service.metric("semroute_config_refused", &[]) == 1.0);
    assert!(service.get("/v1/status").text().contains("renamed.yaml has a route named `x` already"));
    workspace.write("semroute.yaml", &sound);
    workspace.write("teams/b/again.yaml", &routes("b", &["x"]));
    expect_state(&service, "b/x", "");

    kafka.delete_topic(&workspace.topic("state"));
    eventually("the state topic to be restored", || last_good(&workspace).len() == 1);
    service.stop();
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_trigger_outlasts_a_typo_and_its_backlog_goes_to_no_other_team() {
    let kafka = Kafka::shared();
    let server = StandIn::start(|request| match request.url.as_str() {
        "/stuck" => Response::new(if request.json_body()["id"] == "0" { 400 } else { 503 }, ""),
        _ => Response::new(200, ""),
    });
    let bounds = "hosts: [127.0.0.1], variables: [TEAM_PATH], providers: [open]";
    let workspace = shop([("a", bounds), ("b", bounds)]);
    kafka.create_topic(&workspace.topic("in"), 1);
    let provider = |name: &str| {
        format!("{{name: {name}, trustDeclared: true, mcp: {{url: '{}'}}}}", server.url(&format!("/{name}")))
    };
    workspace.configure(&format!("providers: [{}, {}]", provider("open"), provider("bank")));
    let calls = |path: &str| {
        let all = server.requests().into_iter().filter(|request| request.url == path);
        all.map(|request| request.json_body()["id"].to_string()).collect::<Vec<_>>()
    };
    let hook = |name: &str, route: &str, path: &str| {
        format!("  - {{name: {name}, route: {route}, webhook: {{url: '{}'}}}}\n", server.url(path))
    };
    workspace.write(&file_of("a"), &routes("a", &["x"]));
    workspace.write("teams/a/triggers.yaml", &format!("triggers:\n{}", hook("notify", "x", "/${TEAM_PATH}")));
    write_team(&workspace, "b", "routes: [{CLEAN}]\ntriggers: [{TRIGGER, capability: {NEED}}]", "");
    let mut service = start(workspace.command(&["run"]).env("TEAM_PATH", "stuck"));
    assert_eq!(service.metric("semroute_trigger_team", &[("trigger", "notify"), ("team", "a")]), 1.0);
    eventually("the files to be kept", || last_good(&workspace).len() == 3);
    assert!(last_good(&workspace).iter().all(|(_, text)| !text.contains("stuck")));

    // The edit that would leave another file's trigger without its route is the one that is refused.
    workspace.write(&file_of("a"), &routes("a", &["renamed"]));
    workspace.write("teams/b/wants.yaml", &format!("triggers:\n{}", hook("notify", "b", "/b")));
    expect_state(&service, "a/x b/b", "a/routes.yaml b/wants.yaml");
    kafka.produce(&[order(&workspace, "0"), order(&workspace, "1")]);
    kafka.wait_for(&workspace.topic("dead-letter"), 1);
    eventually("both teams' calls", || {
        calls("/stuck").len() > 1 && server.requests().iter().any(|one| one.url == "/open")
    });

    std::fs::remove_file(workspace.path("teams/a/triggers.yaml")).unwrap();
    expect_state(&service, "a/renamed b/b", "");
    service.wait_for_log("has another team now");
    kafka.produce(&[order(&workspace, "2")]);
    eventually("the new owner's call", || !calls("/b").is_empty());
    service.stop();
    workspace.try_run(&["dead-letter", "redrive"]).expect_text("has come to another team");
    assert_eq!(calls("/b"), ["\"2\""]);
    assert!(server.requests().iter().all(|request| request.url != "/bank"));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn neither_a_missing_topic_nor_a_leak_that_a_snapshot_brings_stops_the_others() {
    let (kafka, workspace) = (Kafka::shared(), shop([("a", "personal: omit"), ("b", "")]));
    kafka.create_topic(&workspace.topic("in"), 1);
    write_team(&workspace, "a", "routes: [{CLEAN, key: property.orderId}]", "");
    workspace.run(&["run", "--until-end"]);
    workspace.configure("createTopics: false");
    workspace.edit("catalog/concepts.yaml", "required: true}", "required: true, personal: true}");
    workspace.sign();
    workspace.write(&file_of("b"), &routes("b", &["x"]));
    let mut service = workspace.start();
    expect_state(&service, "a/a", "b/routes.yaml");
    service.wait_for_log("`semroute check` refuses route `a`");
    kafka.produce(&[order(&workspace, "1")]);
    kafka.wait_for(&workspace.topic("out"), 1);
    kafka.wait_for(&workspace.topic("quarantine"), 1);
    kafka.create_topic(&workspace.topic("b.x"), 1);
    expect_state(&service, "a/a b/x", "");

    workspace.edit("semroute.yaml", ".out}", ".out, payload: normalized, personal: omit, key: property.email}");
    service.wait_for_log("config refused");
    service.stop();
    assert!(kafka.read(&workspace.topic("a")).is_empty());
    workspace.run(&["run", "--until-end"]).expect_text("`semroute check` refuses route `placed`");
}

#[test]
fn a_trigger_without_bounds_waits_for_a_teams_route_and_then_keeps_it() {
    let workspace = shop([("a", "")]);
    workspace.configure("triggers: [{name: audit, route: x, webhook: {url: 'https://hooks.example'}}]");
    workspace.write(&file_of("a"), "routes: [{name: x");
    let mut service = start(&mut workspace.command(&["serve"]));
    service.wait_for_log("trigger `audit` does not run");
    workspace.write(&file_of("a"), &routes("a", &["x"]));
    expect_state(&service, "a/x", "");
    workspace.write(&file_of("a"), &routes("a", &["y"]));
    expect_state(&service, "a/x", "a/routes.yaml");
    assert_eq!(service.get("/v1/flow").json_body()["triggers"][0]["name"], "audit");
}

#[test]
#[ignore = "needs Node and Chromium: run scripts/test"]
fn the_console_says_whose_route_it_is_and_whose_file_is_refused() {
    let workspace = shop([("a", "team: analytics"), ("b", "")]);
    workspace.write(&file_of("a"), &routes("a", &["x"]));
    workspace.write(&file_of("b"), &routes("b", &["y"]));
    let service = start(&mut workspace.command(&["serve"]));
    let browser = Browser::at(&service.url("/"));
    browser.sees(".node.good", "team analytics");
    workspace.edit(&file_of("a"), "topic:", "topik:");
    browser.sees(".node.warn", "team analytics has a refused file");
    browser.sees(".node.good", "team b");
    assert!(browser.sees("#problems", "team analytics is refused").contains("teams/a/routes.yaml, line 2"));
    browser.screenshot("teams");
    let told = workspace.run(&["status", "--url", &service.url("/")]);
    told.expect_text("warning: team_file_refused").expect_text("last good routes and triggers stay in force");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_file_that_is_never_still_delays_only_its_own_team() {
    let workspace = shop([("busy", ""), ("calm", "")]);
    Kafka::shared().create_topic(&workspace.topic("in"), 1);
    workspace.write(&file_of("busy"), &routes("busy", &["x", "y"]));
    let mut service = workspace.start();
    std::thread::scope(|scope| {
        let others = scope.spawn(|| {
            workspace.write(&file_of("calm"), &routes("calm", &["one"]));
            expect_state(&service, "busy/x busy/y calm/one", "");
            // An edit of the main file moves the busy team's entry.
            workspace.write(&file_of("new"), &routes("new", &["two"]));
            include(&workspace, [("new", ""), ("busy", ""), ("calm", "")]);
            expect_state(&service, "busy/x busy/y calm/one new/two", "");
        });
        while !others.is_finished() {
            workspace.write(&file_of("busy"), &routes("busy", &["x"]));
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
    });
    expect_state(&service, "busy/x calm/one new/two", "");
    service.stop();
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_team_that_is_renamed_during_a_typo_keeps_its_routes_and_one_that_is_removed_does_not() {
    let bounds = "topics: ['$PREFIX.ana.*']";
    let (kafka, workspace) = (Kafka::shared(), shop([("ana", bounds), ("gone", "")]));
    kafka.create_topic(&workspace.topic("in"), 1);
    workspace.write(&file_of("ana"), &routes("ana", &["x"]));
    workspace.write(&file_of("gone"), &routes("gone", &["y"]));
    workspace.run(&["run", "--until-end"]);

    workspace.write(&file_of("ana"), &(routes("ana", &["x"]) + " - ["));
    std::fs::rename(workspace.path("teams/ana"), workspace.path("teams/analytics")).unwrap();
    include(&workspace, [("analytics", bounds)]);
    kafka.produce(&[order(&workspace, "1")]);
    workspace.run(&["run", "--until-end"]);
    assert_eq!(["ana.x", "gone.y"].map(|topic| kafka.read(&workspace.topic(topic)).len()), [1, 0]);
    let mut service = workspace.start();
    expect_state(&service, "analytics/x", "ana/routes.yaml analytics/routes.yaml");
    workspace.write(&file_of("analytics"), &routes("ana", &["x"]));
    expect_state(&service, "analytics/x", "");
    service.stop();
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_teams_secret_file_is_read_again_and_its_loss_drops_no_route() {
    let (kafka, workspace) = (Kafka::shared(), shop([("a", "secretFiles: ['secrets/a/*']")]));
    kafka.create_topic(&workspace.topic("in"), 1);
    workspace.write("secrets/a/key", "one\n");
    write_team(&workspace, "a", "routes: [{ROUTE, key: {const: '${file:secrets/a/key}'}}]", "");
    let mut service = workspace.start();
    let key_of_next = |count: usize| {
        kafka.produce(&[order(&workspace, "o")]);
        kafka.wait_for(&workspace.topic("a"), count)[count - 1].key_text().unwrap()
    };
    assert_eq!(key_of_next(1), "one");
    workspace.write("secrets/a/key", "two\n");
    service.wait_for_log("config reloaded");
    assert_eq!(key_of_next(2), "two");
    std::fs::remove_file(workspace.path("secrets/a/key")).unwrap();
    service.wait_for_log("its last text stays in use");
    expect_state(&service, "a/a", "");
    assert_eq!(key_of_next(3), "two");
    assert!(last_good(&workspace)[0].1.contains("${file:secrets/a/key}"));
}
