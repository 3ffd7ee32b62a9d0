//! A route that writes Avro.

use super::*;
use crate::{
    support::{Proxy, Response, StandIn, setting},
    typed::{everything, placed, running_ledger},
};

#[test]
#[ignore = "needs Kafka, Apicurio, Node and Chromium: run scripts/test"]
fn a_typed_route_tells_of_its_registry_and_shows_its_copies_as_json() {
    let (proxy, url) = Proxy::for_url(&setting("REGISTRY"));
    let ((workspace, kafka), receiver) = (running_ledger(&url, &["avro"]), StandIn::start(|_| Response::new(400, "")));
    workspace.configure(&format!("triggers: [{{name: hook, route: avro, webhook: {{url: '{}'}}}}]", receiver.url("/")));
    proxy.cut();
    let console = Watched::start(&workspace);
    kafka.produce(&[placed(&workspace, "1", everything())]);
    console.tells("warning", "route_schema_unusable", "`avro` has no id");
    let browser = &console.browser;
    browser.open("#quarantine?reason=schema_registry_unavailable");
    browser.click("text=Explain it");
    browser.sees(".steps li", "The schema's id is not known");
    browser.click("summary:has-text('in avro, shown as JSON')");
    browser.sees(".decision pre", r#""city": "Köln""#);
    browser.screenshot("typed-explain");

    proxy.restore();
    kafka.wait_for(&workspace.topic("dead-letter"), 1);
    browser.open("#dead-letters?reason=delivery_refused");
    browser.sees(".entry pre", r#""total": "-19.9""#);
    browser.open("#concepts?id=urn:example:shop:event/order-placed");
    browser.sees("[aria-label='Routes'] td", "normalized, as avro");
    browser.sees("[aria-label='Normalized payload'] td", "decimal(12, 2), field 2");
    browser.screenshot("typed-concept");
    browser.open("#flow");
    browser.sees(&node("route avro"), "avro · ");
}
