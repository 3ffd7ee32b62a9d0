use super::*;

fn content() -> Json {
    json!({
        "concepts": [concept("c:paid", json!({"properties": {"total": {"type": "decimal", "required": true}}}))],
        "mappings": [
            mapping("paid", "c:paid", json!({"bind": {"total": {"from": "data.cents", "scale": -2}}})),
            mapping("unbound", "c:paid", json!({})),
            mapping("similar", "c:paid", json!({"relation": "closeMatch"})),
        ],
    })
}

fn with_route(more: Json) -> Policy {
    policy(vec![authority("a", content())], json!([route("r", "c:paid", more)]))
}

#[test]
fn a_filter_skips_what_it_declines_and_holds_what_it_cannot_judge() {
    let paid = event("paid", json!({"data": {"cents": 1990, "region": 7}}));
    for (more, expected) in [
        (json!({"where": {"property.total": {"gt": 19.89}}}), "routed > r"),
        (json!({"where": {"property.total": {"gt": 19.9}}}), "ignored filtered"),
        (json!({"where": {"data.region": "eu"}}), "quarantined filter_field_missing owes r"),
        (json!({"where": {"data.region": "eu"}, "absent": "skip"}), "ignored filter_field_missing"),
        (json!({"where": {"data.none": "eu", "data.cents": 1}}), "ignored filtered"),
        (json!({"where": {"data.none": {"exists": true}}}), "ignored filtered"),
        (json!({"since": "1970-01-01T00:00:05Z"}), "routed > r"),
        (json!({"since": "1970-01-01T00:00:06Z"}), "ignored filtered"),
        (json!({"key": "data.none"}), "quarantined normalization_failed owes r"),
    ] {
        assert_eq!(summary(&with_route(more.clone()), &paid), expected, "{more}");
    }
}

#[test]
fn a_weak_match_is_named_before_a_property_that_it_cannot_bind() {
    let filtering = json!({"where": {"property.total": {"gt": 1}}});
    assert_eq!(
        summary(&with_route(filtering.clone()), &event("unbound", json!({}))),
        "quarantined normalization_failed owes r"
    );
    assert_eq!(
        summary(&with_route(filtering), &event("similar", json!({}))),
        "quarantined semantic_mapping_inexact owes r"
    );
    assert_eq!(
        summary(&with_route(json!({"inexact": "skip"})), &event("similar", json!({}))),
        "ignored semantic_mapping_inexact"
    );
}

#[test]
fn each_risk_needs_its_own_freshness() {
    let routes = || {
        ["read-only", "state-changing", "destructive"].map(|risk| route(risk, "c:paid", json!({"risk": risk}))).into()
    };
    let after_patience = |authority| {
        summary_with(
            &policy(vec![authority], routes()),
            &event("paid", json!({})),
            &Options { impatient: true, ..Options::at(NOW) },
        )
    };
    let expired_for = |minutes| expiring("a", content(), NOW - SignedDuration::from_mins(minutes));
    let held = "quarantined semantic_registry_stale";
    assert_eq!(after_patience(expired_for(-1)), "routed > read-only > state-changing > destructive");
    assert_eq!(after_patience(expired_for(59)), format!("{held} > read-only owes state-changing owes destructive"));
    assert_eq!(after_patience(expired_for(60)), format!("{held} owes read-only owes state-changing owes destructive"));
    for revocations in [None, Some(Arc::new(Revocations { expires_at: NOW, ..Default::default() }))] {
        assert_eq!(
            after_patience(Authority { revocations, ..expired_for(-1) }),
            format!("{held} > read-only > state-changing owes destructive")
        );
    }
    assert_eq!(
        summary(&policy(vec![expired_for(59)], routes()), &event("paid", json!({}))),
        "waiting semantic_registry_stale"
    );
}

#[test]
fn a_release_serves_only_what_is_owed_and_says_when() {
    let policy = policy(
        vec![authority("a", content())],
        json!([route("first", "c:paid", json!({})), route("second", "c:*", json!({}))]),
    );
    let owed = Progress::of_format_1(&["second", "gone"], false);
    let options = Options { progress: Some(&owed), released: true, ..Options::at(NOW) };
    assert_eq!(
        summary_with(&policy, &event("paid", json!({})), &options),
        "quarantined route_missing > second owes gone"
    );
    assert_eq!(
        summary_with(&policy, &event("new", json!({})), &options),
        "quarantined semantic_mapping_missing owes second owes gone"
    );
    assert_eq!(
        first_copy(&policy, &event("paid", json!({})), &options)["semanticreleased"],
        "2027-01-15T08:00:00.000Z"
    );
}

#[test]
fn a_normalized_copy_names_the_schema_of_its_properties() {
    let policy = with_route(json!({"payload": "normalized"}));
    let copy = first_copy(
        &policy,
        &event("paid", json!({"dataschema": "urn:old", "data": {"cents": 1990}})),
        &Options::at(NOW),
    );
    assert_eq!(copy["data"], json!({"total": "19.9"}));
    assert_eq!(copy["dataschema"], policy.concept("c:paid").unwrap().1.dataschema());
}

#[test]
fn an_expired_snapshot_ignores_nothing() {
    let content = json!({"mappings": [{"id": "noise", "match": {"type": "beat"}, "ignore": true}]});
    let outcome = |expires_at| {
        summary(&policy(vec![expiring("a", content.clone(), expires_at)], json!([])), &event("beat", json!({})))
    };
    assert_eq!(
        [outcome(Timestamp::MAX), outcome(NOW)],
        ["ignored ignored_by_mapping", "quarantined semantic_mapping_missing"]
    );
}

#[test]
fn a_field_that_many_mappings_read_cannot_go_missing_into_an_ignore() {
    let by_state = (0..50).map(|state| {
        mapping(&format!("m{state}"), "c:paid", json!({"match": {"type": "changed", "data.state": state}}))
    });
    let outcome = |ignored: Json, data: Json| {
        let mappings: Vec<_> =
            by_state.clone().chain([json!({"id": "noise", "match": ignored, "ignore": true})]).collect();
        let content = json!({"concepts": [concept("c:paid", json!({}))], "mappings": mappings});
        summary(
            &policy(vec![authority("a", content)], json!([route("r", "c:paid", json!({}))])),
            &event("changed", json!({"data": data})),
        )
    };
    let all = || json!({"type": "changed"});
    assert_eq!(outcome(all(), json!({"state": 7.0})), "routed > r");
    assert_eq!(outcome(all(), json!({"state": 50})), "ignored ignored_by_mapping");
    assert_eq!(outcome(all(), json!({"state": "7"})), "quarantined semantic_mapping_missing");
    assert_eq!(outcome(all(), json!({"status": 7})), "quarantined semantic_mapping_missing");
    assert_eq!(
        outcome(json!({"type": "changed", "data.state": {"exists": false}}), json!({})),
        "ignored ignored_by_mapping"
    );
}

#[test]
fn a_fresh_timestamp_leaves_the_original_in_a_header() {
    let mut record = event("paid", json!({}));
    record.headers.push(crate::record::Header::text("semroute.timestamp", "1"));
    let times = |route: Json| {
        let policy = with_route(route);
        let copy = decide(&policy, &NoSchemas, &record.view(), &Options::at(NOW)).unwrap()[0].outputs[0]
            .to_record(&record.view());
        let originals = copy.headers.iter().filter(|header| header.is("semroute.timestamp"));
        (copy.timestamp, originals.map(|header| header.value_text().unwrap().to_owned()).collect::<Vec<_>>())
    };
    assert_eq!(times(json!({})), (Some(5_000), vec![]));
    assert_eq!(times(json!({"timestamp": "now"})), (None, vec!["5000".to_owned()]));
}

#[test]
fn the_default_timestamp_is_no_part_of_the_digest_of_the_routes() {
    let written = |route: Json| json!(with_route(route).settings().routes[0]).get("timestamp").cloned();
    assert_eq!(
        [written(json!({"timestamp": "original"})), written(json!({"timestamp": "now"}))],
        [None, Some(json!("now"))]
    );
}
