use super::*;
use crate::{policy::Input, record::Header};

const REFUSED: &str = "dead-lettered event_too_large";

/// Events of the type `made` go to so many routes. The topic `list` has a wrapper, with these further attributes.
fn fanning_out(routes: usize, more: Json, attributes: Json) -> Policy {
    let attributes = merged(json!({"type": {"const": "made"}, "source": {"const": "/s"}}), attributes);
    let names = || (0..200).map(|number| format!("p{number}"));
    let properties: Json = names().map(|name| (name, json!({"type": "string"}))).collect();
    let content = json!({
        "concepts": [concept("c:made", json!({"properties": properties}))],
        "mappings": [mapping("made", "c:made", json!({"bind": names().map(|name| (name, "header.big")).collect::<Json>()}))],
        "wrappers": [{"id": "w", "each": "data", "attributes": attributes}],
    });
    let inputs = vec![Input { topic: Some("list".into()), wrap: Some("w".into()), ..Default::default() }];
    let routes = (0..routes).map(|number| route(&format!("r{number}"), "c:made", more.clone())).collect();
    Policy::compile(vec![authority("a", content)], Settings { inputs, ..settings(routes) }).unwrap()
}

fn plain(routes: usize) -> Policy {
    fanning_out(routes, json!({}), json!({}))
}

fn list(elements: usize, headers: Vec<Header<'static>>) -> OwnedRecord {
    let value = Some(json!(vec![json!({}); elements]).to_string().into());
    OwnedRecord { topic: "list".into(), value, headers, ..Default::default() }
}

fn big(bytes: usize) -> Vec<Header<'static>> {
    vec![Header::text("big", "x".repeat(bytes))]
}

fn many(count: usize) -> Vec<Header<'static>> {
    vec![Header::text("h", ""); count]
}

#[track_caller]
fn expect_refusal(policy: &Policy, record: &OwnedRecord, words: &str) {
    for explain in [false, true] {
        let decisions = decide(policy, &NoSchemas, &record.view(), &Options { explain, ..Options::at(NOW) }).unwrap();
        let [decision] = &decisions[..] else { panic!("{} decisions", decisions.len()) };
        assert_eq!(decision.finding.as_ref().map(|finding| finding.reason), Some(Reason::EventTooLarge));
        assert!(decision.outputs.is_empty() && decision.record() == record.view());
        assert!(decision.detail().contains(words), "{}", decision.detail());
    }
}

fn copies(policy: &Policy, record: &OwnedRecord) -> usize {
    let decisions = decide(policy, &NoSchemas, &record.view(), &Options::at(NOW)).unwrap();
    decisions.iter().map(|decision| decision.outputs.len()).sum()
}

#[test]
fn elements_times_key_and_headers_have_a_limit() {
    let keyed = OwnedRecord { key: Some(vec![0; 400_000]), ..list(10_000, Vec::new()) };
    for record in [list(10_000, big(400_000)), list(10_000, many(1000)), keyed] {
        expect_refusal(&plain(1), &record, "10000 elements would carry its key and headers");
        expect_refusal(&plain(0), &record, "send fewer elements");
    }
}

#[test]
fn what_is_made_for_all_routes_has_a_limit() {
    let large = OwnedRecord { headers: big(900_000), ..event("made", json!({})) };
    let to_header = json!({"subject": "header.big", "id": "header.big"});
    for (policy, record) in [
        (plain(100), list(10_000, Vec::new())),
        (plain(200), event("made", json!({"data": "x".repeat(900_000)}))),
        (fanning_out(200, json!({"key": "header.big"}), json!({})), large.clone()),
        (fanning_out(1, json!({"payload": "normalized"}), json!({})), large),
        (fanning_out(0, json!({}), to_header), list(100, big(900_000))),
        (fanning_out(200, json!({}), json!({"subject": "header.big"})), list(1, big(900_000))),
        (fanning_out(1000, json!({"where": {"data.none": 1}}), json!({})), list(1000, Vec::new())),
    ] {
        expect_refusal(&policy, &record, "would take more than 128 MiB");
    }
}

#[test]
fn what_copies_only_borrow_does_not_count() {
    assert_eq!(copies(&plain(5), &list(10_000, big(10_000))), 50_000);
    let mut filtered = list(100, big(900_000));
    filtered.headers.insert(0, Header::text("content-type", "application/json"));
    assert_eq!(copies(&plain(10), &filtered), 1000);
}

#[test]
fn an_elements_copy_has_the_records_plain_headers_and_then_the_attributes() {
    for extra in [None, Some("ce_type"), Some("semroute.route")] {
        let mut record = list(1, vec![Header::text("a", "1"), Header { name: b"a".into(), value: None }]);
        record.headers.splice(1..1, extra.map(|name| Header::text(name, "forged")));
        let policy = plain(1);
        let decisions = decide(&policy, &NoSchemas, &record.view(), &Options::at(NOW)).unwrap();
        let copy = decisions[0].outputs[0].to_record(&decisions[0].record());
        let start =
            [Header::text("a", "1"), Header { name: b"a".into(), value: None }, Header::text("ce_specversion", "1.0")];
        assert!(copy.headers.starts_with(&start), "{copy:?}");
        assert!(
            copy.headers
                .ends_with(&[Header::text("semroute.route", "r0"), Header::text("semroute.origin", "list/0/0/0")])
        );
        assert_eq!((copy.headers.len(), copy.value.as_deref()), (12, Some(&b"{}"[..])));
    }
}

#[test]
fn no_copy_has_more_headers_than_can_be_read_back() {
    let with_headers = |count, more| OwnedRecord { headers: many(count), ..event("made", more) };
    assert_eq!(summary(&plain(1), &with_headers(99_950, json!({}))), "routed > r0");
    assert_eq!(summary(&plain(1), &with_headers(99_951, json!({}))), REFUSED);
    assert_eq!(summary(&plain(1), &with_headers(100_001, json!({}))), "dead-lettered event_malformed");

    let attributes = |count| (0..count).map(|number| (format!("a{number}"), json!({"const": "v"}))).collect::<Json>();
    let wrapping = fanning_out(1, json!({}), attributes(50));
    assert_eq!(summary(&wrapping, &list(1, many(99_950))), format!("{REFUSED} owes r0"));

    let routes =
        json!([route("binary", "c:made", json!({"mode": "binary"})), route("as-it-came", "c:made", json!({}))]);
    let policy = policy(plain(0).authorities().to_vec(), routes);
    let members = |count| (0..count).map(|number| (format!("a{number}"), json!(1))).collect::<Json>();
    assert_eq!(summary(&policy, &with_headers(0, members(99_990))), "routed > binary > as-it-came");
    assert_eq!(summary(&policy, &with_headers(0, members(99_991))), format!("{REFUSED} > as-it-came owes binary"));
    expect_refusal(&policy, &with_headers(0, members(250_000)), "more than 250000 attributes");
}

#[test]
fn explaining_leaves_out_steps_rather_than_refuse_what_would_be_routed() {
    let (policy, record) = (fanning_out(60, json!({"where": {"type": "other"}}), json!({})), list(1000, Vec::new()));
    let decisions =
        decide(&policy, &NoSchemas, &record.view(), &Options { explain: true, ..Options::at(NOW) }).unwrap();
    assert!(decisions.iter().all(|decision| decision.outcome == Outcome::Ignored));
    let steps = decisions.iter().flat_map(|decision| &decision.steps);
    assert_eq!(steps.filter(|step| step.route.is_some()).count(), 50_000);
}
