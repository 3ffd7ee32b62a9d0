//! A change on probation.

use super::*;
use crate::probation::{PENDING, Scene, pending};

const PART: &str = "section[aria-label=Probation]";

#[test]
#[ignore = "needs Kafka, Node and Chromium: run scripts/test"]
fn a_pending_change_is_shown_with_both_meanings_and_its_end() {
    let scene = Scene::new("", "");
    let console = Watched::start(&scene.workspace);
    let browser = &console.browser;
    browser.open("#trust");
    browser.sees_only(&format!("{PART} .badge"), &["nothing pending"]);
    scene.sign("a:erased b:placed");
    pending(&console.service, &["a"]);
    console.tells("warning", "change_pending", "mapping `a`");
    browser.sees(&format!("{PART} td"), "in ");
    let cells = browser.texts(&format!("{PART} td"));
    assert!(cells[1].contains("order-placed") && cells[2].contains("order-erased"), "{cells:?}");
    browser.screenshot("probation");

    scene.send("a1");
    scene.expect("- | - | a1 | a1");
    browser.open("#quarantine");
    browser.sees("main", PENDING);
    browser.sees(".detail .cause", "It meant urn:example:shop:event/order-placed");
    browser.sees(".mending", "If it is a mistake");
    scene.set_probation("");
    scene.expect("- | a1 | a1 | -");
    console.is_well();
}
