//! Personal properties in a concept's details.

use serde_json::json;

use super::*;
use crate::api::serve;

#[test]
#[ignore = "needs Node and Chromium: run scripts/test"]
fn a_concept_marks_its_personal_properties_and_the_routes_that_hide_them() {
    let workspace = Workspace::orders();
    let concept = "concepts:
  - id: shop:event/signed-up
    kind: event
    status: draft
    properties:
      plan: {type: string}
      email: {type: string, personal: true}
      extra: {type: json}
      flags: {type: json, personal: false}
      address: {type: object, personal: true, properties: {city: {type: string}}}
      lines: {type: list, items: {type: object, properties: {sku: {type: string}, note: {type: string, personal: true}}}}";
    workspace.write("catalog/signed-up.yaml", concept);
    workspace.sign();
    workspace.configure(
        "routes:
  - {name: all, concept: 'shop:event/signed-up', topic: a}
  - {name: joins, concept: 'shop:event/signed-up', topic: b, payload: normalized, personal: {hash: hunter2-hunter2-hunter2}}
  - {name: stats, concept: 'shop:event/signed-up', topic: c, payload: normalized, personal: omit, properties: [plan]}",
    );
    let service = serve(&workspace);
    let answer = service.get("/v1/concepts/shop:event/signed-up");
    assert_eq!(answer.json_body()["personalProperties"], json!(["address.city", "email", "extra", "lines.note"]));
    assert!(!answer.text().contains("hunter2"));

    let browser = Browser::at(&service.url("/"));
    browser.open("#concepts?id=urn:example:shop:event/signed-up");
    browser.sees_only(
        "[aria-label='Normalized payload'] td:first-child:has(.badge) code",
        &["address.city", "email", "extra", "lines[*].note"],
    );
    browser.sees_only(
        "[aria-label=Routes] td:nth-child(3)",
        &["original", "normalized hashes personal data", "normalized only plan omits personal data"],
    );
    browser.screenshot("personal-concept");
}
