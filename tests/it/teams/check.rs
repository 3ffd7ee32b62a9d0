//! What `check` says of a team's file.

use std::os::unix::fs::symlink;

use super::*;
use crate::support::free_port;

fn errors_in(lines: &[Value], file: &str) -> Vec<Value> {
    lines.iter().filter(|line| line["file"] == file && line["severity"] == "error").cloned().collect()
}

#[test]
fn each_breach_is_told_with_its_line_by_both_kinds_of_check() {
    let address = format!("127.0.0.1:{}", free_port());
    let workspace = shop_of_all_bounds(&address);
    let mut for_teams = vec!["check".to_owned(), "--json".to_owned()];
    for (team, _, text, _) in BREACHES.iter().chain(&[("other", "", "routes: [{ROUTE}]", "")]) {
        write_team(&workspace, team, &format!("# A team's file.\n{text}"), &address);
        for_teams.extend(["--team".to_owned(), file_of(team)]);
    }
    for arguments in [vec!["check", "--json"], for_teams.iter().map(String::as_str).collect()] {
        let output = run(workspace.command(&arguments).env("ROOT_SECRET", ROOT_SECRET)).expect_status(1);
        assert!(!output.stdout.contains(ROOT_SECRET));
        let lines = output.json();
        for (team, _, text, wanted) in BREACHES {
            let errors = errors_in(&lines, &file_of(team));
            let fits = |error: &Value| {
                format!("{} {}", error["message"], error["help"]).contains(wanted)
                    && error["line"].as_u64() >= Some(1 + text.lines().count() as u64)
            };
            assert!(errors.iter().any(fits), "{team}: {errors:#?}");
        }
        assert_eq!(errors_in(&lines, &file_of("other")), [""; 0]);
    }
}

#[test]
fn a_team_checks_its_file_without_anyone_elses_variables_or_files() {
    let workspace = shop([
        ("a", "personal: omit, variables: ['A_*'], hosts: [hooks.example], providers: [open]"),
        ("b", "hosts: ['${B_HOST}']"),
        ("c", ""),
    ]);
    workspace.edit(
        "semroute.yaml",
        "    keys: [board.pub]",
        "    keys: [board.pub]\n    auth: {token: '${TRUST_TOKEN}'}",
    );
    workspace.configure(
        "kafka: {brokers: '${BROKERS}', properties: {sasl.password: '${PASSWORD}'}}
group: ${GROUP}
http: {token: '${TOKEN}'}
schemaRegistries: {main: {url: '${REGISTRY}', tls: {ca: absent.pem}}}
providers: [{name: open, mcp: {url: '${OPEN}', tls: {ca: absent.pem}}}]",
    );
    let sound = "routes: [{CLEAN, format: avro}]
triggers:
  - {TRIGGER, webhook: {url: 'https://hooks.example/${A_PATH}'}}
  - {name: ship, route: NAME, capability: {NEED}}";
    write_team(&workspace, "a", sound, "");
    write_team(&workspace, "b", "routes: [{", "");
    write_team(&workspace, "c", "routes: [{name: a, topic: '${C_TOPIC}'}]", "");
    let check = || run(workspace.command(&["check", "--team", "./teams/a/routes.yaml"]).env("A_PATH", "x"));
    check().expect_status(0).expect_text("team a").expect_text("teams/c/routes.yaml has a route named `a` too");
    workspace.fail(&["check", "--team", &file_of("a")]).expect_text("`A_PATH` is not set");
    workspace.fail(&["check", "--team", "catalog/mappings.yaml"]).expect_text("no entry with bounds");

    workspace.edit(&file_of("a"), "format: avro", "key: property.email");
    check().expect_status(1).expect_text("which is personal");
    std::fs::remove_file(workspace.path("messaging.snapshot.json")).unwrap();
    check().expect_status(0).expect_text("not checked against the catalog");
    workspace.edit(&file_of("a"), "name: a, concept", "name: placed, concept");
    check().expect_status(1).expect_text("semroute.yaml has a route named `placed` too");
}

#[test]
fn accept_reaches_no_concept_outside_the_bound() {
    let workspace = shop([("wide", "concepts: ['shop:*']"), ("narrow", "concepts: [shop:event/any]")]);
    let broader = "    relations: {broader: shop:event/any}
  - {id: shop:event/any, notation: event.any, kind: event, status: stable, labels: {en: any}, definition: {en: Any.}}
";
    workspace.write("catalog/concepts.yaml", &(workspace.read("catalog/concepts.yaml") + broader));
    workspace.sign();
    let text = "routes: [{name: NAME, concept: shop:event/any, topic: TOPIC, risk: read-only, accept: [narrower]}]";
    ["wide", "narrow"].iter().for_each(|team| write_team(&workspace, team, text, ""));
    workspace.run(&["check"]).expect_text("3 routes");
    let outputs = workspace.explain(&[order(&workspace, "1")])[0]["outputs"].to_string();
    assert!(outputs.contains(&workspace.topic("wide")) && !outputs.contains(&workspace.topic("narrow")), "{outputs}");
}

#[test]
fn no_link_or_wider_pattern_takes_a_file_out_of_its_bounds() {
    let workspace = shop([("a", "")]);
    workspace.configure("include: ['teams/*/*.yaml', {files: 'teams/a/*.yaml', topics: []}]");
    workspace.write(&file_of("a"), &routes("a", &["first"]));
    workspace.write(&file_of("plain"), &routes("plain", &["second"]));
    workspace.write("private.txt", &format!("{ROOT_SECRET}: 1"));
    symlink("../../private.txt", workspace.path("teams/a/link.yaml")).unwrap();
    symlink("../plain/routes.yaml", workspace.path("teams/a/claim.yaml")).unwrap();
    run(Command::new("mkfifo").arg(workspace.path("teams/a/pipe.yaml"))).expect_status(0);
    workspace.write("teams/a/large.yaml", &"# long\n".repeat(40_000));
    let output = workspace.fail(&["check", "--json"]);
    assert!(!output.stdout.contains(ROOT_SECRET));
    let lines = output.json();
    for (file, wanted) in [
        ("routes", "has none"),
        ("link", "outside"),
        ("claim", "outside"),
        ("pipe", "no regular"),
        ("large", "256 KiB"),
    ] {
        let errors = errors_in(&lines, &format!("teams/a/{file}.yaml"));
        assert!(errors.len() == 1 && errors[0]["message"].to_string().contains(wanted), "{file}: {errors:?}");
    }
    assert_eq!(lines.last().unwrap()["routes"], 2);
}

#[test]
fn the_bounds_themselves_and_the_routes_without_any_are_checked() {
    let workspace = shop([("a", "")]);
    for (entry, wanted) in [
        ("{files: a.yaml, topic: [a]}", "did you mean `topics`"),
        ("{files: a.yaml, topics: ['*.a']}", "only a final `*`"),
        ("{files: a.yaml, hosts: ['*.example']}", "no wildcard"),
        ("{files: a.yaml, providers: [absent]}", "no provider named `absent`"),
        ("{files: a.yaml, concepts: ['shpo:*']}", "shpo"),
        ("{files: a.yaml, team: a}, {files: b.yaml, team: a}", "used twice"),
    ] {
        workspace.configure(&format!("include: [{entry}]"));
        workspace.fail(&["check"]).expect_text(wanted);
    }
    workspace.configure("include: [{files: a.yaml}]");
    workspace.run(&["check"]).expect_text("the team `a` has no `topics`").expect_text("the team `a` has no file");
    workspace.configure("triggers: [{name: t, route: absent, webhook: {url: 'https://hooks.example'}}]");
    workspace.fail(&["check"]).expect_text("no route named `absent`");
    workspace.configure("triggers: []");
    workspace.edit("semroute.yaml", ".out}", ".out, payload: normalized, personal: omit, key: property.email}");
    let errors = errors_in(&workspace.fail(&["check", "--json"]).json(), "semroute.yaml");
    assert!(errors.len() == 1 && errors[0]["line"].is_u64(), "{errors:?}");
}
