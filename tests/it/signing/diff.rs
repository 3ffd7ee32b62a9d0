use serde_json::json;

use super::MAPPINGS;
use crate::support::Workspace;
use crate::trust::forge::*;

#[test]
fn what_widens_comes_first() {
    let workspace = Workspace::orders();
    workspace.run(&["diff", SNAPSHOT, "catalog"]).expect_text("No changes.");
    workspace.edit("catalog/concepts.yaml", "{en: order placed}", "{en: \"order \\e[2Jmade\"}");
    workspace.edit(MAPPINGS, "com.example.order.placed", "[com.example.order.placed, quoted]");
    workspace.write("catalog/more.yaml", "mappings: [{id: noise, ignore: true, match: {type: ping}}]");

    let changes = workspace.run(&["diff", SNAPSHOT, "catalog", "--json"]).json();
    let rows: Vec<_> = changes.iter().map(|it| json!([it["effect"], it["change"], it["record"], it["id"]])).collect();
    let expected = json!([
        ["widens", "changed", "mapping", "placed"],
        ["silences", "added", "mapping", "noise"],
        ["neutral", "changed", "concept", "urn:example:shop:event/order-placed"],
    ]);
    assert_eq!(json!(rows), expected);
    let types = json!(["com.example.order.placed", "quoted"]);
    assert_eq!(changes[0]["fields"], json!([{"field": "match.type", "before": types[0], "after": types}]));

    let text = workspace.run(&["diff", SNAPSHOT, "catalog"]).stdout;
    assert!(text.starts_with("Widens what reaches a consumer (1)\n  changed mapping placed"), "{text}");
    assert!(!text.contains('\u{1b}'), "{text:?}");
}

#[test]
fn a_delta_holds_only_the_change_and_counts_only_with_the_signed_digest() {
    let workspace = Workspace::orders();
    workspace.edit(MAPPINGS, "com.example.order.placed", "com.example.order.made");
    semroute(&workspace, &format!("sign catalog --key board.key --out new.json --previous {SNAPSHOT}"))
        .expect_status(0);
    workspace.fail(&["diff", SNAPSHOT, "catalog", "--delta", "delta.json"]).expect_text("two snapshots");
    workspace.fail(&["diff", "new.json", SNAPSHOT, "--delta", "delta.json"]).expect_text("a later snapshot");
    workspace.run(&["diff", SNAPSHOT, "new.json", "--delta", "delta.json"]);
    let mappings = &read_json(&workspace, "new.json")["content"]["mappings"];
    assert_eq!(read_json(&workspace, "delta.json")["changed"], json!({"mappings": mappings}));

    workspace.edit("semroute.yaml", "    keys:", "    delta: delta.json\n    keys:");
    assert_eq!(fate(&workspace), "quarantined semantic_mapping_missing");
    workspace.edit("delta.json", "order.made", "order.other");
    assert_eq!(fate(&workspace), "routed placed");
}

#[test]
fn a_gate_fails_after_the_usual_output_and_names_its_changes() {
    let workspace = Workspace::orders();
    let diff = |more: &[&str]| workspace.try_run(&[&["diff", SNAPSHOT, "catalog"], more].concat());
    diff(&["--fail-on", "meaning,widens,neutral"]).expect_status(0);
    diff(&["--fail-on", "meanings"]).expect_status(2).expect_text("meaning, noLongerPersonal, breaking, widens");

    workspace.edit("catalog/concepts.yaml", "{en: order placed}", "{en: order made}");
    workspace.edit(MAPPINGS, "id: placed", "id: made");
    workspace.edit(MAPPINGS, "com.example.order.placed", "[com.example.order.placed, quoted]");
    diff(&["--fail-on", "meaning,silences", "--fail-on", "breaking,no-longer-personal"]).expect_status(0);
    let gated = diff(&["--fail-on", "meaning,narrows", "--fail-on", "widens"]).expect_status(1);
    assert_eq!(gated.stdout, diff(&[]).stdout);
    gated.expect_text("2 changes fail `--fail-on widens,narrows`\n  widens: added mapping made");

    workspace.edit(MAPPINGS, "shop:event/order-placed", "shop:event/order-quoted");
    let gated = diff(&["--fail-on", "meaning", "--json"]).expect_status(1);
    assert_eq!(gated.stdout, diff(&["--json"]).stdout);
    let failed = &serde_json::from_str::<serde_json::Value>(&gated.stderr).unwrap()["error"]["failed"];
    assert_eq!(json!([failed[0]["kind"], failed[0]["id"], failed[1]]), json!(["meaning", "made", null]));
    workspace.write("witness.json", &failed[0]["witness"].to_string());
    assert_eq!(workspace.run(&["explain", "witness.json", "--json"]).json()[0]["outcome"], "routed");
}
