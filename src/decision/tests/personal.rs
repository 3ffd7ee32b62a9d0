//! What a route keeps, omits and hashes, what would leak, and what causes quote.

use super::{
    typed::{registered, with_registry},
    *,
};
use crate::{
    policy::{PersonalLevel, Team},
    record::Header,
};

/// `printf %s ada@example.com | openssl dgst -sha256 -hmac secret`
const ADA: &str = "d1da3149b0fa35cd09c21c293552aeb73c0085ec04332577adec55eafdee7e0e";
/// The same of `36`.
const AGE: &str = "4fd646fb7da15599f71dee31dab6b243470d1b9b51c783ef9d3e65536e38ec0f";

fn content() -> Json {
    let text = || json!({"type": "string"});
    let personal = |kind| json!({"type": kind, "personal": true});
    let properties = json!({
        "order": text(),
        "total": {"type": "integer"},
        "email": personal("string"),
        "buyer": {"type": "object", "properties": {"country": text(), "age": personal("integer")}},
        "cc": {"type": "list", "personal": true, "items": text()},
        "extra": {"type": "json"},
    });
    let bind = json!({
        "order": "data.order", "total": "data.total", "email": ["data.to", "header.x-to"],
        "buyer": "data.buyer", "cc": "data.cc", "extra": "data.extra",
    });
    let paid = json!({"properties": properties, "relations": {"broader": "c:any"}});
    let any = json!({"properties": {"order": text(), "email": text()}});
    let by_kind = json!({"match": {"type": "sent", "data.kind": "a", "data.to": "x"}, "bind": {"email": "data.to"}});
    json!({
        "concepts": [concept("c:any", any), concept("c:paid", paid)],
        "mappings": [mapping("paid", "c:paid", json!({"bind": bind})), mapping("sent", "c:paid", by_kind)],
    })
}

fn normalized(concept: &str, keys: Json) -> Json {
    json!([route("r", concept, merged(json!({"payload": "normalized"}), keys))])
}

fn with_route(keys: Json) -> Policy {
    policy(vec![authority("a", content())], normalized("c:paid", keys))
}

fn paid(more: Json) -> OwnedRecord {
    let data = json!({
        "order": "o-1", "total": 5, "to": "ada@example.com", "buyer": {"country": "DE", "age": 36},
        "cc": ["ada@example.com"], "extra": "ada@example.com",
    });
    let attributes = json!({"subject": "ada", "time": "2027-01-01T01:00:00+01:00", "region": "eu", "rank": 3});
    let headers = vec![Header::text("X-Trace", "t"), Header::text("cookie", "c")];
    OwnedRecord {
        key: Some("ada".into()),
        headers,
        ..event("paid", merged(attributes, json!({"data": merged(data, more)})))
    }
}

fn copy(policy: &Policy, record: &OwnedRecord) -> OwnedRecord {
    let decisions = decide(policy, &NoSchemas, &record.view(), &Options::at(NOW)).unwrap();
    assert_eq!(decisions[0].finding, None);
    decisions[0].outputs[0].to_record(&record.view())
}

fn data(keys: Json) -> Json {
    first_copy(&with_route(keys), &paid(json!({})), &Options::at(NOW))["data"].take()
}

fn cause(policy: &Policy, record: &OwnedRecord) -> String {
    decide(policy, &registered(), &record.view(), &Options::at(NOW)).unwrap()[0].finding.clone().unwrap().cause
}

fn leaks(policy: &Policy) -> String {
    policy.leaks().iter().map(|leak| format!("{}: {}", leak.key, leak.message)).collect::<Vec<_>>().join("\n")
}

fn of_team(routes: Json, concepts: &[&str], personal: PersonalLevel) -> Policy {
    let mut settings = settings(routes);
    settings.routes[0].team = Some(Arc::new(Team { name: "t".into(), concepts: patterns(concepts), personal }));
    Policy::compile(vec![authority("a", content())], settings).unwrap()
}

#[test]
fn personal_parts_are_omitted_or_hashed_at_any_depth() {
    assert_eq!(data(json!({"personal": "omit"})), json!({"order": "o-1", "total": 5, "buyer": {"country": "DE"}}));
    let buyer = json!({"country": "DE", "age": AGE});
    let hashed = json!({"order": "o-1", "total": 5, "email": ADA, "buyer": buyer, "cc": [ADA], "extra": ADA});
    assert_eq!(data(json!({"personal": {"hash": "secret"}})), hashed);
    assert_eq!(
        data(json!({"properties": ["email", "buyer.age"]})),
        json!({"email": "ada@example.com", "buyer": {"age": 36}})
    );
    assert_eq!(data(json!({"properties": ["email", "total"], "personal": "omit"})), json!({"total": 5}));
}

#[test]
fn a_copy_is_valid_under_the_schema_that_it_names() {
    for keys in [json!({"personal": "omit"}), json!({"personal": {"hash": "s"}}), json!({"properties": ["total"]})] {
        let policy = with_route(keys);
        let whole = policy.concept("c:paid").unwrap().1;
        let (written, copy) =
            (policy.settings().routes[0].as_written(whole), first_copy(&policy, &paid(json!({})), &Options::at(NOW)));
        assert!(jsonschema::is_valid(&written.payload_schema(), &copy["data"]), "{copy}");
        assert_eq!(copy["dataschema"], written.dataschema());
        assert_ne!(copy["dataschema"], whole.dataschema());
    }
}

/// The copy's attributes and then its headers, without semroute's own and those that every event has.
fn envelope(routes: Json, record: &OwnedRecord) -> String {
    let copy = copy(&policy(vec![authority("a", content())], routes), record);
    let (view, usual) = (copy.view(), ["specversion", "id", "source", "type", "datacontenttype", "dataschema"]);
    let event = Event::read(&view).unwrap();
    let is_told = |name: &str| !usual.contains(&name) && !name.starts_with("sem") && name != "content-type";
    let mut attributes: Vec<_> = event.attributes().map(|(name, _)| name).filter(|name| is_told(name)).collect();
    attributes.sort_unstable();
    let headers = copy.headers.iter().map(|header| str::from_utf8(&header.name).unwrap());
    let headers: Vec<_> = headers.filter(|name| is_told(name) && !name.starts_with("ce_")).collect();
    format!(
        "{} | {} | {}",
        attributes.join(" "),
        headers.join(" "),
        String::from_utf8_lossy(copy.key.as_deref().unwrap_or(b"-"))
    )
}

#[test]
fn headers_attributes_and_the_key_are_closed_by_default_and_opened_by_name() {
    let structured = paid(json!({}));
    let binary = copy(
        &policy(vec![authority("a", content())], json!([route("r", "c:paid", json!({"mode": "binary"}))])),
        &structured,
    );
    let binary = OwnedRecord { topic: "in".into(), ..binary };
    let omit = |keys| merged(json!({"payload": "normalized", "personal": "omit"}), keys);
    let cases = [
        (omit(json!({})), "time |  | -".to_owned()),
        (
            omit(json!({"headers": ["x-trace"], "attributes": ["rank", "subject"]})),
            "rank subject time | X-Trace | -".into(),
        ),
        (omit(json!({"key": "property.order", "properties": ["total"]})), "time |  | o-1".into()),
        (omit(json!({"key": "property.email", "personal": {"hash": "secret"}})), format!("time |  | {ADA}")),
        (json!({"headers": ["x-trace"]}), "rank region subject time | X-Trace | ada".into()),
        (json!({"attributes": ["region"]}), "region subject time | X-Trace cookie | ada".into()),
        (json!({"attributes": [], "headers": [], "payload": "json"}), "subject time |  | ada".into()),
    ];
    for (keys, wanted) in cases {
        for (record, mode) in [&structured, &binary]
            .into_iter()
            .flat_map(|one| ["original", "binary", "structured"].map(|mode| (one, mode)))
        {
            let routes = json!([route("r", "c:paid", merged(json!({"mode": mode}), keys.clone()))]);
            assert_eq!(envelope(routes, record), wanted, "{keys} in {mode} mode");
        }
    }
    let kept =
        first_copy(&with_route(json!({"personal": "omit", "attributes": ["rank"]})), &structured, &Options::at(NOW));
    assert_eq!([&kept["rank"], &kept["time"]], [&json!(3), &json!("2027-01-01T01:00:00+01:00")]);
}

#[test]
fn a_route_that_would_leak_is_named_and_holds_its_events() {
    for (keys, wanted) in [
        (json!({"key": "property.email"}), "key: the `key` reads `property.email`, which is personal in c:paid"),
        (json!({"key": "property.buyer"}), "key: the `key` reads `property.buyer`, which is personal in c:paid"),
        (json!({"key": "property.extra.id"}), "key: the `key` reads `property.extra.id`, which is personal"),
        (
            json!({"key": ["property.order", "kafka.key"]}),
            "key: the `key` reads `kafka.key`, which is not known to be free",
        ),
        (json!({"headers": ["X-To"]}), "headers: `header.x-to` fills a personal property of c:paid"),
    ] {
        let policy = with_route(merged(json!({"personal": "omit"}), keys));
        assert!(leaks(&policy).starts_with(wanted), "{}", leaks(&policy));
        assert_eq!(summary(&policy, &paid(json!({}))), "quarantined normalization_failed owes r");
    }
    let sound =
        json!({"personal": "omit", "key": "property.buyer.country", "where": {"property.email": "ada@example.com"}});
    assert_eq!(leaks(&with_route(sound.clone())), "");
    assert_eq!(summary(&with_route(sound), &paid(json!({}))), "routed > r");
    assert!(
        leaks(&with_route(json!({"properties": ["totl"]})))
            .ends_with("no concept of this route has a property `totl`: did you mean `total`?")
    );
}

#[test]
fn what_is_personal_in_an_events_own_concept_stays_so_across_a_link() {
    let keys = |more| merged(json!({"risk": "read-only", "accept": ["narrower"], "personal": "omit"}), more);
    for personal in [json!("omit"), json!({"hash": "secret"})] {
        let broad = policy(vec![authority("a", content())], normalized("c:any", keys(json!({"personal": personal}))));
        assert_eq!(first_copy(&broad, &paid(json!({})), &Options::at(NOW))["data"], json!({"order": "o-1"}));
    }
    let keyed = policy(vec![authority("a", content())], normalized("c:any", keys(json!({"key": "property.email"}))));
    assert!(leaks(&keyed).contains("`property.email`, which is personal in c:paid"));

    let mut strict = content();
    strict["concepts"][0]["properties"]["email"]["required"] = true.into();
    let strict = policy(vec![authority("a", strict)], normalized("c:any", keys(json!({}))));
    assert!(cause(&strict, &paid(json!({}))).ends_with("c:any requires it in the clear, and it is personal in c:paid"));
}

#[test]
fn a_teams_route_reaches_only_its_concepts_and_judges_no_personal_value() {
    let broad = || normalized("c:any", json!({"risk": "read-only", "accept": ["narrower"]}));
    assert_eq!(summary(&of_team(broad(), &["c:*"], PersonalLevel::Keep), &paid(json!({}))), "routed > r");
    assert_eq!(
        summary(&of_team(broad(), &["c:any"], PersonalLevel::Keep), &paid(json!({}))),
        "quarantined route_missing"
    );

    let hashing = |filter| {
        of_team(normalized("c:paid", json!({"personal": {"hash": "s"}, "where": filter})), &[], PersonalLevel::Hash)
    };
    assert_eq!(
        summary(&hashing(json!({"property.buyer.country": "DE", "source": "/s"})), &paid(json!({}))),
        "routed > r"
    );
    for field in [
        "property.email",
        "property.buyer.age",
        "property.cc[*]",
        "data.order",
        "subject",
        "header.cookie",
        "kafka.key",
    ] {
        let policy = hashing(json!({field: "nobody"}));
        assert!(leaks(&policy).starts_with(&format!("where: the `where` reads `{field}`")), "{}", leaks(&policy));
        assert_eq!(summary(&policy, &paid(json!({}))), "quarantined normalization_failed owes r");
    }
}

#[test]
fn a_cause_names_a_personal_property_and_quotes_only_other_values() {
    let keeping = with_route(json!({}));
    let unfit = |more| cause(&keeping, &paid(more));
    assert!(
        unfit(json!({"buyer": {"age": "ada"}}))
            .ends_with("`buyer` cannot be bound: `age`: a withheld text is no integer")
    );
    assert!(unfit(json!({"total": "five"})).ends_with("`total` cannot be bound: \"five\" is no integer"));

    let sent = |kind| event("sent", json!({"data": {"kind": kind, "to": "ada@example.com"}}));
    assert!(cause(&keeping, &sent("a")).ends_with("and that is a withheld text"), "{}", cause(&keeping, &sent("a")));
    assert!(cause(&keeping, &sent("b")).ends_with("and that is \"b\""), "{}", cause(&keeping, &sent("b")));

    for keys in [
        json!({"where": {"data.to": {"gt": 1}}}),
        json!({"where": {"property.email": {"gt": 1}}}),
        json!({"key": {"from": "data.to", "after": "/"}}),
        json!({"key": {"from": "property.email", "after": "/"}}),
    ] {
        let cause = cause(&with_route(keys), &paid(json!({})));
        assert!(cause.contains("a withheld text") && !cause.contains("ada"), "{cause}");
    }

    let typed = with_registry(content(), normalized("c:paid", json!({"format": "avro"})));
    let cause = cause(&typed, &paid(json!({"buyer": {"age": "99999999999999999999"}})));
    assert!(cause.ends_with("`age`: a withheld number needs more than 64 bits"), "{cause}");
}

#[test]
fn a_schemas_complaint_ends_at_a_personal_json_value() {
    let mut content = content();
    let schema =
        json!({"properties": {"total": {"type": "integer"}, "extra": {"additionalProperties": {"type": "integer"}}}});
    content["schemas"] = json!({"paid.json": schema.to_string()});
    content["mappings"][0]["allowedSchemas"] = json!([{"file": "paid.json"}]);
    let policy = policy(vec![authority("a", content)], normalized("c:paid", json!({})));
    let inside = cause(&policy, &paid(json!({"extra": {"ada@example.com": "x"}})));
    assert!(inside.ends_with("at `/extra… (the rest is withheld, as `data.extra` is personal)"), "{inside}");
    assert!(cause(&policy, &paid(json!({"total": "x"}))).contains("at `/total`, the value is not of type"));
}

#[test]
fn a_secret_is_in_no_digest_and_no_debug_text() {
    let [one, other] = ["hunter2", "hunter3"].map(|secret| with_route(json!({"personal": {"hash": secret}})));
    assert_eq!(one.routes_digest(), other.routes_digest());
    assert_ne!(one.settings().routes, other.settings().routes);
    assert_ne!(one.routes_digest(), with_route(json!({"personal": "omit"})).routes_digest());
    assert!(!format!("{:?}", one.settings()).contains("hunter"));
}
