//! Lists that a registry cuts short.

use serde_json::{Value, json};

use super::{apicurio::register, stand_in::Registry};
use crate::{
    payloads::shop::*,
    support::{Request, Response, http, setting},
};

#[test]
#[ignore = "needs Apicurio: run scripts/test"]
fn pull_copies_more_subjects_than_apicurios_confluent_api_lists() {
    let (url, workspace) = (setting("REGISTRY"), shop(json!({"main": {"url": setting("REGISTRY")}})));
    let subjects: Vec<_> = (0..1005).map(|number| workspace.topic(&number.to_string())).collect();
    for subject in &subjects {
        register(subject, json!({"schema": ORDER}));
    }
    let listed = http::get(&format!("{url}/subjects")).json_body().as_array().unwrap().len();
    let pulled = workspace.try_run(&["schemas", "pull", "copy"]);
    for subject in &subjects {
        http::send(&Request::new("DELETE", &format!("{url}/subjects/{subject}")));
    }
    pulled.expect_status(0);
    assert!(listed < subjects.len(), "the registry did not cut its list, so this proves nothing");
    let lacking = subjects.iter().filter(|subject| !workspace.path(&format!("copy/{subject}/1.json")).is_file());
    assert_eq!(lacking.count(), 0);
}

/// As Confluent's registry answers under a small `subject.search.default.limit`.
fn page_of(all: &[Value], request: &Request) -> Response {
    let offset = request.url.split_once("offset=").map_or(0, |(_, offset)| offset.parse().unwrap());
    Response::json(200, all.iter().skip(offset).take(2).cloned().collect())
}

#[test]
fn subjects_and_versions_are_read_page_by_page() {
    let subjects = ["a", "b", "c", "d", "orders"];
    let mut versions: Vec<_> = subjects.iter().map(|subject| version(subject, 1, 1, ORDER)).collect();
    versions.extend((2..=4).map(|number| version("orders", number, 1, ORDER)));
    let registry = Registry::start(&versions);
    registry.fail(move |request| match request.url.split('?').next() {
        Some("/subjects") => Some(page_of(&subjects.map(Value::from), request)),
        Some("/subjects/orders/versions") => Some(page_of(&[1, 2, 3, 4].map(Value::from), request)),
        _ => None,
    });
    let workspace = shop(json!({"main": {"url": registry.url()}}));
    let pulled = &workspace.run(&["schemas", "pull", "copy", "--json"]).json()[0];
    assert_eq!([&pulled["subjects"], &pulled["versions"]], [5, 8]);

    registry.fail(|request| request.url.contains("offset=").then(|| Response::new(503, "")));
    workspace.fail(&["schemas", "pull", "copy"]).expect_text("503");
}

#[test]
fn a_list_that_ends_at_a_thousand_and_has_no_pages_is_an_error() {
    let registry = Registry::start(&Vec::from_iter((0..1000).map(|number| version(&number.to_string(), 1, 1, ORDER))));
    let workspace = shop(json!({"main": {"url": registry.url()}}));
    workspace.fail(&["schemas", "pull", "copy"]).expect_text("may be cut short").expect_text("--allowed-only");
}

#[test]
fn the_latest_version_is_found_past_the_first_page() {
    let registry = Registry::start(&Vec::from_iter(
        (1..=101)
            .map(|number| version("orders", number, number, if number == 101 { ORDER } else { ORDER_WITH_QUANTITY })),
    ));
    registry.fail(|request| {
        let offset = request.url.split_once("offset=").map_or(0, |(_, offset)| offset.parse().unwrap());
        request
            .url
            .starts_with("/subjects/orders/versions?")
            .then(|| Response::json(200, (1..=101).skip(offset).take(100).collect()))
    });
    let workspace = shop(json!({"main": {"url": registry.url()}}));
    map(&workspace, json!({"placed": allowing("orders", ">=101")}));
    assert_decisions(&workspace, &[(event(&workspace, "placed", framed(101, O_1)), order_1())]);
}
