//! `import` and `export`.

mod asyncapi;
mod foreign;
mod readers;
mod round_trips;

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::{Workspace, fixture, run_page};

const ARCHIVED: &str = "urn:example:concept:event/archived";
const AWKWARD_LABEL: &str = "=HYPERLINK(\"x\")\t\"a\" .\n<b> <c> <d> .";

/// `tests/fixtures/exchange` as the folder `catalog`.
fn with_catalog() -> Workspace {
    let workspace = Workspace::new();
    workspace.copy(&fixture("exchange"), "catalog");
    workspace
}

/// The `draft` and the `notes` of an import.
#[track_caller]
fn import(workspace: &Workspace, file: &str) -> Value {
    workspace.run(&["import", file, "--json"]).json().remove(0)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Each link and relation of a catalog's records, as `FROM RELATION TO`.
fn claims(records: &Value) -> BTreeSet<String> {
    let claim = |from: &Value, relation: &str, to: &Value| format!("{} {relation} {}", text(from), text(to));
    let links = list(&records["links"]).iter().map(|link| claim(&link["from"], text(&link["relation"]), &link["to"]));
    let mut claims: BTreeSet<_> = links.collect();
    for concept in list(&records["concepts"]) {
        for (relation, targets) in concept["relations"].as_object().into_iter().flatten() {
            let targets = if targets.is_array() { list(targets) } else { std::slice::from_ref(targets) };
            claims.extend(targets.iter().map(|to| claim(&concept["id"], relation, to)));
        }
    }
    claims
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[test]
fn the_page_s_commands_work() {
    run_page(&Workspace::new(), "docs/exchange.md", &[]).expect_text("vocabulary: ok");
}
