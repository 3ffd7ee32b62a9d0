//! Routes with a `format`: what is held, for whom, and what is asked of the registry.

use std::cell::RefCell;

use super::*;
use crate::schema::{Answer, Question, Registries, Registry, SchemaId};

pub(super) const FORMATS: [&str; 4] = ["avro", "protobuf", "json-schema", "json"];

/// Answers about a route's schema by its subject, and keeps the questions.
pub(super) struct Ids<F>(pub F, pub RefCell<Vec<Question>>);

impl<F: Fn(&str) -> Answer> SchemaSource for Ids<F> {
    fn answer(&self, wanted: &SchemaRef) -> Option<Answer> {
        self.1.borrow_mut().push(wanted.question.clone());
        match &wanted.question {
            Question::Registration(schema) | Question::Prospect(schema) => Some(self.0(&schema.subject)),
            other => panic!("{other} was asked for"),
        }
    }
}

pub(super) fn registered() -> Ids<impl Fn(&str) -> Answer> {
    Ids(|_: &str| Answer::Registered(SchemaId::Confluent(7)), RefCell::default())
}

pub(super) fn with_registry(content: Json, routes: Json) -> Policy {
    let registries = Registries(vec![Registry { name: "main".into(), ..Default::default() }]);
    Policy::compile(vec![authority("a", content)], Settings { registries, ..settings(routes) }).unwrap()
}

fn typed_route(format: &str) -> Json {
    route(format, "c:paid", json!({"payload": "normalized", "format": format}))
}

/// With a route for each of `FORMATS`.
pub(super) fn paid(properties: Json, bind: Json) -> Policy {
    let content = json!({
        "concepts": [concept("c:paid", json!({"properties": properties}))],
        "mappings": [mapping("paid", "c:paid", json!({"bind": bind}))],
    });
    with_registry(content, json!(FORMATS.map(typed_route)))
}

/// The routes that get an event with this `data`, and the finding about the others.
fn fate(policy: &Policy, schemas: &dyn SchemaSource, data: &str, options: &Options<'_>) -> (String, String) {
    let mut record = event("paid", json!({"data": "DATA"}));
    record.value = record.value.map(|value| String::from_utf8(value).unwrap().replace("\"DATA\"", data).into());
    let decisions = decide(policy, schemas, &record.view(), options).unwrap();
    let routes: Vec<_> = decisions[0].outputs.iter().map(|output| &*output.route.name).collect();
    let finding =
        decisions[0].finding.as_ref().map(|one| format!("{} {}: {}", decisions[0].outcome, one.reason, one.cause));
    (routes.join(" "), finding.unwrap_or_default())
}

#[test]
fn what_a_format_would_round_is_held_for_its_route_alone() {
    let (all, texts) = ("avro protobuf json-schema json", "json-schema json");
    let (not_avro, not_protobuf) = ("protobuf json-schema json", "avro json-schema json");
    let money = json!({"type": "decimal", "precision": 4, "scale": 2});
    let [time, integer, number] = ["timestamp", "integer", "number"].map(|name| json!({"type": name}));
    for (property, value, routes, cause) in [
        (&money, "-99.990", all, ""),
        (&money, "19.999", not_avro, "19.999 has more digits after the point than its `scale` of 2"),
        (&money, "100", not_avro, "100 is too large for its `precision` of 4"),
        (&time, r#""1969-12-31T23:59:59.999999Z""#, all, ""),
        (&time, r#""2026-01-01T00:00:00.0000001Z""#, not_avro, "is finer than a microsecond"),
        (&time, r#""0000-06-01T00:00:00Z""#, not_protobuf, "is before the year 1"),
        (&integer, "-9223372036854775808", all, ""),
        (&integer, "9223372036854775808", texts, "needs more than 64 bits"),
        (&number, "0.10000000000000001", all, ""),
        (&number, "5e-324", all, ""),
        (&number, "-0.000000000000000000", all, ""),
        (&number, "9007199254740993", texts, "a double would round 9007199254740993"),
        (&number, "1e-400", texts, "a double would round"),
        (&number, "1e400", texts, "a double would round"),
        (&number, r#""many""#, "", "The property `v` cannot be bound: element 1: \"many\" is no number"),
    ] {
        let list = json!({"v": {"type": "list", "items": property, "number": 1}});
        let first = if *property == time { r#""2026-01-01T00:00:00Z""# } else { "1" };
        for bind in [json!("data"), json!({"each": "data"})] {
            let policy = paid(list.clone(), json!({"v": bind}));
            let (served, why) =
                fate(&policy, &registered(), &format!("[{first}, {value}]"), &Options::for_writing(NOW));
            assert_eq!(served, routes, "{value}: {why}");
            let is_told = why.starts_with("quarantined normalization_failed") && why.contains("element 1");
            assert!(cause.is_empty() || is_told && why.contains(cause), "{value}: {why}");
        }
    }
}

#[test]
fn a_concept_that_a_format_cannot_carry_is_held_with_what_to_mend() {
    let text = |number: u32| json!({"type": "string", "number": number});
    let object = |number: u32, members| json!({"type": "object", "number": number, "properties": members});
    for (properties, routes, cause) in [
        (json!({"a-b": text(1), "o": object(2, json!({"1x": text(1)}))}), "json-schema json", "the name `a-b`, `o.1x`"),
        (json!({"a": {"type": "string"}}), "avro json-schema json", "it needs a `number` for `a`"),
        (json!({"a": text(19_000)}), "avro json-schema json", "it needs a `number` for `a`"),
        (json!({"a": text(1), "b": text(1)}), "avro json-schema json", "`a` and `b` for the same number"),
        (json!({"a_b": text(1), "aB": text(2)}), "avro json-schema json", "`a_b` and `aB` for the same name"),
        (
            json!({"a_b": object(1, json!({"x": text(1)})), "aB": object(2, json!({"x": text(1)}))}),
            "json-schema json",
            "would both be the record Paid_AB",
        ),
    ] {
        let (served, why) = fate(&paid(properties, json!({})), &registered(), "{}", &Options::for_writing(NOW));
        assert!(served == routes && why.contains(cause), "{served}: {why}");
    }
}

#[test]
fn only_a_decision_for_writing_has_a_schema_registered_or_needs_an_id() {
    let policy = paid(json!({"v": {"type": "string", "number": 1}}), json!({"v": "data"}));
    let (all, others) = ("avro protobuf json-schema json", "protobuf json-schema json");
    let foreseeing = Options { schema_ids: SchemaIds::Foreseen, ..Options::at(NOW) };
    for (answer, reason, foreseen) in [
        (Answer::Unavailable("it is down".into()), "schema_registry_unavailable", all),
        (Answer::Missing("it lacks it".into()), "schema_unknown", all),
        (Answer::Refused("it refuses it".into()), "schema_incompatible", others),
    ] {
        let by_subject = |subject: &str| {
            if subject == "avro-value" { answer.clone() } else { Answer::Registered(SchemaId::Confluent(7)) }
        };
        let ids = Ids(by_subject, RefCell::default());
        assert_eq!(fate(&policy, &ids, "1", &Options::at(NOW)).0, all);
        assert!(ids.1.take().is_empty());
        assert_eq!(fate(&policy, &ids, "1", &foreseeing).0, foreseen);
        assert!(ids.1.take().iter().all(|question| matches!(question, Question::Prospect(_))));
        let (served, why) = fate(&policy, &ids, "1", &Options::for_writing(NOW));
        assert!(served == others && why.starts_with(&format!("quarantined {reason}: Route `avro`")), "{served}: {why}");
    }
}

#[test]
fn an_entry_names_the_registry_before_any_reason_that_nothing_would_try_again() {
    let policy = paid(json!({"v": {"type": "timestamp", "number": 1}}), json!({"v": "data"}));
    let down = Ids(|_: &str| Answer::Unavailable("it is down".into()), RefCell::default());
    let (served, why) = fate(&policy, &down, r#""2026-01-01T00:00:00.0000001Z""#, &Options::for_writing(NOW));
    assert!(served == "json" && why.contains("schema_registry_unavailable: Route `protobuf`"), "{served}: {why}");
}

#[test]
fn a_subject_is_the_topics_only_where_the_topic_can_have_no_other_schema() {
    let typed = |name, concept: Json, more| {
        merged(route(name, "", json!({"concept": concept, "payload": "normalized", "format": "avro"})), more)
    };
    let routes = json!([
        typed("one", json!("c:a"), json!({})),
        typed("two", json!(["c:a", "c:b", "c:a"]), json!({})),
        typed("any", json!("c:b*"), json!({})),
        typed("shared", json!("c:a"), json!({})),
        route("other", "c:b", json!({"topic": "shared"})),
        typed("own", json!("c:*"), json!({"subject": "mine"})),
    ]);
    let concepts = [
        concept("c:a", json!({})),
        concept("c:b", json!({})),
        concept("c:draft", json!({"status": "draft"})),
        concept("c:property", json!({"kind": "property"})),
    ];
    let policy = with_registry(json!({"concepts": concepts}), routes);
    let subjects =
        policy.named_by_typed_routes().map(|named| policy.typed_output(&named).unwrap().schema.subject.clone());
    assert_eq!(subjects.collect::<Vec<_>>(), ["one-value", "two-A", "two-B", "any-B", "shared-A", "mine", "mine"]);
    let warning = "the subject mine gets c:a as Avro from route `own` and c:b as Avro from route `own`";
    assert!(matches!(&policy.warnings()[..], [only] if only.starts_with(warning)), "{:?}", policy.warnings());
}

#[test]
fn through_a_link_a_value_fits_both_concepts_and_has_the_schema_of_the_routes() {
    let with = |property| json!({"properties": {"v": property}});
    let content = json!({
        "concepts": [concept("c:own", with(json!({"type": "integer"}))), concept("c:paid", with(json!({"type": "string"})))],
        "mappings": [mapping("paid", "c:own", json!({"bind": {"v": "data"}}))],
        "links": [{"id": "l", "from": "c:own", "relation": "exactMatch", "to": "c:paid"}],
    });
    let (policy, options) = (with_registry(content, json!([typed_route("avro")])), Options::for_writing(NOW));
    let record = event("paid", json!({"data": "+012"}));
    let decisions = decide(&policy, &registered(), &record.view(), &options).unwrap();
    assert_eq!(decisions[0].outputs[0].message.value.as_deref(), Some(&b"\0\0\0\0\x07\x02\x0412"[..]));
    assert!(fate(&policy, &registered(), "1.5", &options).1.contains("1.5 is no integer"));
}
