//! Included files with bounds.

mod check;
mod commands;
pub mod fleet;
mod retractions;
mod running;

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Kafka, Record, Service, Workspace, eventually, eventually_equals, run};

const EMAIL: &str = "ada@example.org";
const ROOT_SECRET: &str = "the-operators-own";

/// What a team's entry in `include` has beside `files`, a file that breaks it, and a part of the error.
/// `NAME` is the team, and `ROUTE` the start of a route that lies within all bounds but these.
const BREACHES: &[(&str, &str, &str, &str)] = &[
    ("concepts", "concepts: ['shop:event/*']", "routes: [{name: NAME, concept: 'shop:*', topic: TOPIC}]", "`concepts`"),
    ("topics", "", "routes: [{name: NAME, concept: shop:event/order-placed, topic: $PREFIX.ledger}]", "`topics`"),
    ("retractions", "", "routes: [{ROUTE, retractions: $PREFIX.ledger}]", "`topics`"),
    ("subject", "", "routes: [{ROUTE, payload: normalized, format: avro, subject: ledger-value}]", "the subject"),
    ("raw", "personal: omit", "routes: [{ROUTE}]", "may not keep personal data"),
    ("kept", "personal: hash", "routes: [{ROUTE, payload: normalized}]", "may not keep personal data"),
    ("hashed", "personal: omit", "routes: [{ROUTE, payload: normalized, personal: {hash: x}}]", "and `personal: omit`"),
    ("where", "personal: omit", "routes: [{CLEAN, where: {property.email: a}}]", "`property.email`, which is personal"),
    (
        "selector",
        "personal: omit",
        "routes: [{CLEAN, where: {'property.lines[to=ann].sku': {exists: true}}}]",
        "`property.lines[to=ann].sku`, which is personal",
    ),
    ("key", "personal: omit", "routes: [{CLEAN, key: property.email}]", "`property.email`, which is personal"),
    (
        "argument",
        "personal: omit, hosts: [127.0.0.1]",
        "routes: [{CLEAN}]\ntriggers: [{TRIGGER, idempotencyKey: property.email, webhook: {url: 'HOOK'}}]",
        "`property.email`, which is personal",
    ),
    ("headers", "personal: omit", "routes: [{CLEAN, headers: [x-user]}]", "`headers`"),
    ("all-headers", "headers: [x-trace]", "routes: [{ROUTE}]", "may not keep all headers"),
    ("header-key", "headers: [x-trace]", "routes: [{ROUTE, headers: [X-Trace], key: header.x-user}]", "`x-user`"),
    ("attributes", "attributes: [region]", "routes: [{ROUTE, attributes: [region, user]}]", "`user` is not among"),
    ("variables", "variables: ['TEAM_*']", "routes: [{ROUTE, key: {const: '${ROOT_SECRET:-x}'}}]", "`variables`"),
    ("secret-file", "variables: ['*']", "routes: [{ROUTE, key: {const: '${file:board.key}'}}]", "`secretFiles`"),
    (
        "secret-above",
        "secretFiles: ['teams/*']",
        "routes: [{ROUTE, key: {const: '${file:teams/../board.key}'}}]",
        "no `..`",
    ),
    (
        "token-url",
        "hosts: [hooks.example]",
        "routes: [{ROUTE}]\ntriggers: [{TRIGGER, webhook: {url: 'https://hooks.example', auth: {oauth: {tokenUrl: 'HOOK', clientId: a, clientSecret: b}}}}]",
        "`hosts`",
    ),
    ("hosts", "", "routes: [{ROUTE}]\ntriggers: [{TRIGGER, webhook: {url: 'HOOK'}}]", "`hosts`"),
    (
        "temporal",
        "hosts: [hooks.example]",
        "routes: [{ROUTE}]\ntriggers: [{TRIGGER, temporal: {url: 'http://hooks.example@ADDRESS', taskQueue: q, workflowType: w}}]",
        "`hosts`",
    ),
    (
        "host-header",
        "hosts: [127.0.0.1]",
        "routes: [{ROUTE}]\ntriggers: [{TRIGGER, webhook: {url: 'HOOK', headers: {HOST: other.example}}}]",
        "no `Host` header",
    ),
    (
        "files",
        "hosts: [127.0.0.1]",
        "routes: [{ROUTE}]\ntriggers: [{TRIGGER, webhook: {url: 'HOOK', tls: {ca: ../../board.pub}}}]",
        "names no files",
    ),
    (
        "foreign",
        "hosts: [127.0.0.1]",
        "triggers: [{name: NAME, route: placed, webhook: {url: 'HOOK'}}]",
        "only that team's",
    ),
    ("no-provider", "", "routes: [{CLEAN}]\ntriggers: [{TRIGGER, capability: {NEED}}]", "has no `providers`"),
    (
        "providers",
        "providers: [open]",
        "routes: [{CLEAN}]\ntriggers: [{TRIGGER, capability: {NEED, providers: [bank]}}]",
        "`bank` is not among",
    ),
    (
        "vetting",
        "hosts: [127.0.0.1]",
        "routes: [{ROUTE}]\ntriggers: [{TRIGGER, webhook: {url: 'HOOK', headers: {X-A: a, x-a: b}}}]",
        "is set twice",
    ),
    ("syntax", "", "routes: [{ROUTE", ""),
    ("typo", "", "routes: [{ROUTE, paylod: json}]", "did you mean `payload`"),
    ("section", "", "providers: []", "unknown key `providers`"),
    ("loop", "", "routes: [{name: NAME, concept: shop:event/order-placed, topic: $PREFIX.in}]", "is also an input"),
];

/// Orders with an e-mail address, and a team for each name, which may write to `PREFIX.NAME…` unless it says otherwise.
fn shop<'a>(teams: impl IntoIterator<Item = (&'a str, &'a str)>) -> Workspace {
    let workspace = Workspace::orders();
    let properties = "required: true}\n      email: {type: string, personal: true}\n      \
        lines: {type: list, items: {type: object, properties: {sku: {type: string}, to: {type: string, personal: true}}}}";
    workspace.edit("catalog/concepts.yaml", "required: true}", properties);
    workspace.edit("catalog/mappings.yaml", "data.orderId}", "data.orderId, email: data.email}");
    workspace.sign();
    include(&workspace, teams);
    workspace
}

fn include<'a>(workspace: &Workspace, teams: impl IntoIterator<Item = (&'a str, &'a str)>) {
    let entry = |(name, bounds): (&str, &str)| {
        let topics = if bounds.contains("topics:") { String::new() } else { format!("topics: ['$PREFIX.{name}*'], ") };
        format!("\n  - {{files: 'teams/{name}/*.yaml', {topics}{bounds}}}")
    };
    workspace.configure(&format!("include:{}", teams.into_iter().map(entry).collect::<String>()));
}

/// A team for each of `BREACHES`, and `other`. All that they may call is at `address`.
fn shop_of_all_bounds(address: &str) -> Workspace {
    let workspace = shop(BREACHES.iter().map(|(name, bounds, ..)| (*name, *bounds)).chain([("other", "")]));
    workspace.write("registry/.keep", "");
    workspace.configure(&format!(
        "schemaRegistries: {{main: {{directory: registry}}}}\n\
         providers: [{{name: open, mcp: {{url: 'http://{address}/open'}}}}, {{name: bank, mcp: {{url: 'http://{address}/bank'}}}}]"
    ));
    workspace
}

fn file_of(team: &str) -> String {
    format!("teams/{team}/routes.yaml")
}

/// Fills in the words that `BREACHES` uses.
fn write_team(workspace: &Workspace, team: &str, text: &str, address: &str) {
    let words = [
        ("CLEAN", "ROUTE, payload: normalized, personal: omit"),
        ("ROUTE", "name: NAME, concept: shop:event/order-placed, topic: TOPIC"),
        ("TRIGGER", "name: NAME, route: NAME"),
        ("NEED", "requires: {action: shop:action/ship, object: shop:entity/order}"),
        ("TOPIC", "$PREFIX.NAME"),
        ("HOOK", "http://ADDRESS/NAME"),
        ("ADDRESS", address),
        ("NAME", team),
    ];
    workspace.write(&file_of(team), &words.iter().fold(text.to_owned(), |text, (word, full)| text.replace(word, full)));
}

/// A file with one route for each name, which writes to `PREFIX.TEAM.NAME`.
fn routes(team: &str, names: &[&str]) -> String {
    let route =
        |name| format!("  - {{name: {name}, concept: shop:event/order-placed, topic: $PREFIX.{team}.{name}}}\n");
    format!("routes:\n{}", names.iter().map(route).collect::<String>())
}

fn order(workspace: &Workspace, id: &str) -> Record {
    let data = json!({"orderId": id, "email": EMAIL});
    let event =
        json!({"specversion": "1.0", "id": id, "source": "/shop", "type": "com.example.order.placed", "data": data});
    Record::event(&workspace.topic("in"), event)
}

fn start(command: &mut Command) -> Service {
    let mut service = Service::spawn(command);
    service.wait_until_ready();
    service
}

fn sorted(all: impl Iterator<Item = String>) -> String {
    let mut all: Vec<_> = all.collect();
    all.sort();
    all.join(" ")
}

/// Waits until these are the teams' routes, each as `TEAM/NAME`, and these the refused files, both sorted.
#[track_caller]
fn expect_state(service: &Service, routes: &str, refused: &str) {
    eventually_equals("the routes, and the refused files", &format!("{routes} | {refused}"), || {
        let flow = service.get("/v1/flow").json_body();
        let listed =
            |list: &Value, text: fn(&Value) -> Option<String>| sorted(list.as_array().unwrap().iter().filter_map(text));
        let routes =
            listed(&flow["routes"], |one| Some(format!("{}/{}", one["team"].as_str()?, one["name"].as_str()?)));
        let refused = listed(&flow["refusedFiles"], |one| Some(one["file"].as_str()?.replace("teams/", "")));
        format!("{routes} | {refused}")
    });
}

/// The text that the state topic has for each file.
fn last_good(workspace: &Workspace) -> Vec<(String, String)> {
    let text = |record: &Record| {
        Some((record.key_text()?.split_once("/include/")?.1.to_owned(), record.json()["text"].as_str()?.to_owned()))
    };
    Kafka::shared().live(&workspace.topic("state")).iter().filter_map(text).collect()
}
