use super::*;

fn board(hidden_relations: Json) -> Authority {
    let concepts = [concept("c:deleted", json!({"relations": hidden_relations})), concept("c:hidden", json!({}))];
    authority(
        "board",
        json!({"concepts": concepts, "mappings": [mapping("hid", "c:hidden", json!({})), mapping("del", "c:deleted", json!({}))]}),
    )
}

fn vendor(content: Json, maps_to: &[&str], types: &[&str]) -> Authority {
    let mut vendor = authority("vendor", content);
    (vendor.scope.defines, vendor.scope.maps_to, vendor.scope.types) =
        (patterns(&["v:*"]), patterns(maps_to), patterns(types));
    vendor
}

fn outcome(authorities: Vec<Authority>, record: &OwnedRecord) -> String {
    summary(
        &policy(authorities, json!([route("deleted", "c:deleted", json!({})), route("hidden", "c:hidden", json!({}))])),
        record,
    )
}

#[test]
fn a_third_partys_link_counts_only_as_far_as_the_operator_says() {
    let link = || json!({"links": [{"id": "l", "from": "c:hidden", "relation": "exactMatch", "to": "c:deleted"}]});
    let hid = event("hid", json!({}));
    assert_eq!(outcome(vec![board(json!({})), vendor(link(), &["c:*"], &["*"])], &hid), "routed > deleted > hidden");
    for authorities in [
        vec![board(json!({})), vendor(link(), &["v:*"], &["*"])],
        vec![board(json!({})), vendor(link(), &["c:*"], &["vendor.*"])],
        vec![board(json!({})), revoking(vendor(link(), &["c:*"], &["*"]), &["l"])],
        vec![board(json!({"incompatible": "c:hidden"})), vendor(link(), &["c:*"], &["*"])],
    ] {
        assert_eq!(outcome(authorities, &hid), "routed > hidden");
    }
}

#[test]
fn a_record_without_force_neither_routes_nor_blocks() {
    let rival =
        || json!({"mappings": [mapping("hid", "c:deleted", json!({})), mapping("own", "c:deleted", json!({}))]});
    let (hid, own) = (event("hid", json!({})), event("own", json!({})));
    assert_eq!(
        outcome(vec![board(json!({})), vendor(rival(), &["c:*"], &["*"])], &hid),
        "quarantined semantic_mapping_ambiguous"
    );
    for forceless in [vendor(rival(), &["v:*"], &["*"]), vendor(rival(), &["c:*"], &[])] {
        let forceless = revoking(forceless, &["board#hid", "c:hidden"]);
        assert_eq!(outcome(vec![forceless.clone(), board(json!({}))], &hid), "routed > hidden");
        assert_eq!(outcome(vec![forceless, board(json!({}))], &own), "quarantined semantic_mapping_untrusted");
    }
    let agreeing = vendor(json!({"mappings": [mapping("hid", "c:hidden", json!({}))]}), &["c:*"], &["*"]);
    assert_eq!(outcome(vec![board(json!({})), agreeing], &hid), "routed > hidden");
}

#[test]
fn a_declared_entry_outside_maps_to_has_no_force() {
    let declaring = || {
        vendor(
            json!({"mappings": [{"id": "d", "match": {}, "declared": ["c:hidden", "c:deleted"]}]}),
            &["c:hidden", "v:*"],
            &["*"],
        )
    };
    let claim = |concept| outcome(vec![board(json!({})), declaring()], &event("own", json!({"semantictype": concept})));
    assert_eq!(claim("c:hidden"), "routed > hidden");
    assert_eq!(claim("c:deleted"), "quarantined semantic_mapping_untrusted");
    assert_eq!(claim("v:new"), "quarantined semantic_concept_unknown");
}

#[test]
fn a_revocation_names_a_record_a_concept_or_a_whole_snapshot() {
    let digest = board(json!({})).snapshot.unwrap().manifest.digest.to_string();
    for (entry, expected) in [
        ("hid", "quarantined semantic_mapping_revoked"),
        ("board#hid", "quarantined semantic_mapping_revoked"),
        (&digest, "quarantined semantic_mapping_revoked"),
        ("c:hidden", "quarantined semantic_concept_revoked"),
        ("del", "routed > hidden"),
    ] {
        assert_eq!(outcome(vec![revoking(board(json!({})), &[entry])], &event("hid", json!({}))), expected, "{entry}");
    }
}

/// What routes to `c:a` to `c:d` get of an event mapped to `c:a`.
fn spread(concepts: [Json; 4], more: Json) -> (Policy, String) {
    let concepts: Vec<_> =
        ["c:a", "c:b", "c:c", "c:d"].into_iter().zip(concepts).map(|(id, more)| concept(id, more)).collect();
    let routes = ["b", "c", "d"].map(|name| route(name, &format!("c:{name}"), more.clone()));
    let policy = policy(
        vec![authority("board", json!({"concepts": concepts, "mappings": [mapping("m", "c:a", json!({}))]}))],
        routes.into(),
    );
    let summary = summary(&policy, &event("m", json!({})));
    (policy, summary)
}

#[test]
fn a_link_is_followed_one_hop_and_replacements_along_any_chain() {
    let related = |relation: &str, to: &str| json!({"relations": {relation: to}});
    let replaced = |by: &str| json!({"status": "deprecated", "relations": {"supersededBy": by, "exactMatch": by}});
    let plain = || json!({});
    assert_eq!(
        spread([related("exactMatch", "c:b"), related("exactMatch", "c:c"), plain(), plain()], plain()).1,
        "routed > b"
    );
    assert_eq!(spread([replaced("c:b"), replaced("c:c"), replaced("c:d"), plain()], plain()).1, "routed > b > c > d");
    let cycle = [replaced("c:b"), replaced("c:c"), replaced("c:d"), replaced("c:b")];
    assert_eq!(spread(cycle, plain()).1, "quarantined semantic_mapping_inexact > b owes c owes d");

    let ladder = || [related("broader", "c:b"), related("broader", "c:c"), plain(), related("narrower", "c:c")];
    assert_eq!(spread(ladder(), plain()).1, "quarantined route_missing");
    let (policy, summary) = spread(ladder(), json!({"risk": "read-only", "accept": ["narrower"]}));
    assert_eq!(summary, "routed > b > c > d");
    let copy = first_copy(&policy, &event("m", json!({})), &Options::at(NOW));
    let stated =
        ["semantictype", "semanticcandidate", "semanticrelation", "semanticoriginal"].map(|name| copy[name].as_str());
    assert_eq!(stated, [None, Some("c:b"), Some("narrower"), Some("c:a")]);
}

#[test]
fn a_claim_may_name_an_exactly_linked_concept() {
    let linked = vendor(
        json!({"links": [{"id": "l", "from": "v:gone", "relation": "exactMatch", "to": "c:deleted"}]}),
        &["c:*"],
        &["*"],
    );
    let claim =
        |concept| outcome(vec![board(json!({})), linked.clone()], &event("del", json!({"semantictype": concept})));
    assert_eq!([claim("v:gone"), claim("c:hidden")], ["routed > deleted", "quarantined semantic_claim_conflict"]);
}

#[test]
fn nothing_is_ignored_while_an_authority_that_may_map_it_is_unverified() {
    let ignoring = || vendor(json!({"mappings": [{"id": "i", "match": {"type": "hid"}, "ignore": true}]}), &[], &["*"]);
    let unheard = |types| {
        let mut board = Authority { snapshot: None, ..board(json!({})) };
        board.scope.types = patterns(&[types]);
        board
    };
    let hid = event("hid", json!({}));
    assert_eq!(outcome(vec![unheard("*"), ignoring()], &hid), "quarantined semantic_mapping_missing");
    assert_eq!(outcome(vec![unheard("other.*"), ignoring()], &hid), "ignored ignored_by_mapping");
}
