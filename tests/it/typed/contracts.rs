//! What `diff`, `sign` and `check` say of a change to a concept's properties.

use super::*;
use crate::support::Output;

const SIGN: [&str; 6] = ["sign", "catalog", "--key", "board.key", "--out", "snapshot.json"];

fn write_concept(workspace: &Workspace, keys: &str, properties: &str) {
    let concept =
        format!("id: 'urn:x:paid', kind: event, definition: {{en: Paid.}}, {keys}, properties: {{{properties}}}");
    workspace.write(CATALOG, &format!("authority: urn:x\nconcepts: [{{{concept}}}]"));
}

fn signed(keys: &str, properties: &str) -> Workspace {
    let workspace = Workspace::new();
    workspace.run(&["keygen", "board"]);
    write_concept(&workspace, keys, properties);
    workspace.run(&SIGN);
    workspace
}

fn sign_as(workspace: &Workspace, revision: u32, properties: &str) -> Output {
    write_concept(workspace, &format!("status: stable, governance: {{recordRevision: {revision}}}"), properties);
    workspace.try_run(&SIGN)
}

#[test]
fn a_breaking_change_is_marked_and_a_contract_takes_it_only_with_a_higher_revision() {
    let before = "id: {type: string, required: true}, sum: {type: decimal}, \
                  all: {type: list, items: {type: object, properties: {n: {type: integer}}}}";
    for (old, new, cause) in [
        ("id:", "key:", "`id` is removed or renamed; `key` is new and required"),
        ("sum: {type: decimal}, ", "", "`sum` is removed or renamed"),
        ("type: decimal", "type: decimal, required: true", "`sum` is newly required"),
        (", required: true", "", "`id` is no longer required, so it may be absent"),
        (
            "type: decimal",
            "type: decimal, precision: 9, scale: 2",
            "`sum` changes its type from decimal to decimal(9, 2)",
        ),
        ("type: integer", "type: number", "`all.n` changes its type from integer to number"),
        ("type: integer", "type: integer, oneOf: [1]", ""),
        ("sum:", "new: {type: object, properties: {a: {type: string, required: true}}}, sum:", ""),
    ] {
        for (keys, is_breaking, is_refused) in [
            ("status: draft, contract: true", false, false),
            ("status: stable", true, false),
            ("status: stable, contract: true", true, true),
        ] {
            let (workspace, after) = (signed(keys, before), before.replace(old, new));
            write_concept(&workspace, keys, &after);
            let is_breaking = is_breaking && !cause.is_empty();
            let change = workspace.run(&["diff", "snapshot.json", "catalog", "--json"]).json().remove(0);
            assert_eq!(change["breaking"], json!(is_breaking.then_some(true)), "{keys}: {after}");
            if is_breaking && is_refused {
                workspace
                    .run(&["diff", "snapshot.json", "catalog"])
                    .expect_text("Breaking for consumers (1)")
                    .expect_text(cause);
                workspace.fail(&SIGN).expect_text(cause).expect_text("raise `governance.recordRevision` above 0");
                write_concept(&workspace, &format!("{keys}, governance: {{recordRevision: 1}}"), &after);
            }
            let warnings = workspace.run(&SIGN).stderr;
            assert!(if is_breaking { warnings.contains(cause) } else { warnings.is_empty() }, "{after}: {warnings}");
        }
    }
}

#[test]
fn a_number_or_a_precision_makes_a_contract_and_none_is_left_unnoticed() {
    for (keys, before) in [
        ("status: stable", "a: {type: string, number: 1}"),
        ("status: stable", "a: {type: list, items: {type: decimal, precision: 3, scale: 1}}"),
        ("status: stable, contract: true", "a: {type: string}"),
    ] {
        let workspace = signed(keys, before);
        sign_as(&workspace, 0, "a: {type: string}").expect_status(1).expect_text("it would be no contract any more");
        write_concept(&workspace, "status: stable, governance: {recordRevision: 1}", "b: {type: string}");
        workspace.fail(&[&SIGN[..], &["--deny-warnings"]].concat()).expect_text("breaking change");
        workspace.run(&SIGN);
    }
}

#[test]
fn no_revision_lets_a_number_move_or_go_to_another_property() {
    let text = |name: &str, number: u32| format!("{name}: {{type: string, number: {number}}}, ");
    let inner = |members: String| format!("o: {{type: object, number: 9, properties: {{{members}}}}}, ");
    let workspace = signed("status: stable", &(text("a", 1) + &text("b", 2) + &inner(text("x", 1) + &text("y", 2))));
    let rest = inner(text("x", 1));
    let refused = |properties: String, cause| sign_as(&workspace, 9, &properties).expect_status(1).expect_text(cause);
    refused(text("a", 2) + &text("b", 1) + &rest, "would move `a` from the number 1 to 2");
    refused(text("a", 1) + "c: {type: integer, number: 2}, " + &rest, "would give `c` the number 2, which `b` has had");

    // A rename keeps its number, and a retyped property may take a new one.
    sign_as(&workspace, 1, &(text("renamed", 1) + "b: {type: integer, number: 3}, " + &rest)).expect_status(0);
    sign_as(&workspace, 2, "z: {type: string}").expect_status(0);
    sign_as(&workspace, 2, "z: {type: string}").expect_status(0);
    refused(text("z", 2), "would give `z` the number 2, which `b` has had");
    refused(text("z", 4) + &inner(text("w", 2)), "would give `w` the number 2, which `y` has had");
    sign_as(&workspace, 2, &(text("z", 4) + &text("renamed", 1))).expect_status(0);
}

#[test]
fn the_frozen_snapshot_remembers_its_retired_number() {
    let workspace = signed("status: stable", "a: {type: string, number: 1}");
    workspace.copy(&repository("tests/frozen/typed-1/retired.snapshot.json"), "snapshot.json");
    let reuse = "a: {type: string, number: 1}, c: {type: string, number: 2}";
    sign_as(&workspace, 9, reuse).expect_status(1).expect_text("which `b` has had");
}

#[test]
fn check_names_the_place_of_a_wrong_number_or_precision() {
    let workspace = Workspace::new();
    for (properties, message) in [
        ("a: {type: string, number: 0}", "Protobuf has no field number 0"),
        ("a: {type: string, number: 19500}", "Protobuf has no field number 19500"),
        ("a: {type: string, number: 1}, b: {type: string, number: 1}", "`b` has the number 1, and so has `a`"),
        ("a: {type: list, number: 1, items: {type: string, number: 2}}", "an element has no `number`"),
        ("ab: {type: string, number: 1}, a_b: {type: string, number: 2}", "`ab` and `a_b` for the same name"),
        ("a: {type: string, precision: 3, scale: 1}", "only the type `decimal` has `precision`"),
        ("a: {type: decimal, scale: 1}", "`precision` and `scale` go together"),
        ("a: {type: decimal, precision: 0, scale: 0}", "a `precision` is from 1 to 1000"),
        ("a: {type: list, items: {type: decimal, precision: 2, scale: 3}}", "a `scale` of 3 is more than"),
        ("a: {type: object, properties: {b: {type: string, number: 1}}}", "`a` has no `number`"),
    ] {
        write_concept(&workspace, "status: stable", properties);
        workspace.fail(&["check", "catalog", "--deny-warnings"]).expect_text(message).expect_text("catalog.yaml:2:");
    }
}
