use super::*;
use crate::policy::HoldOrSkip;

/// `e` is mapped to `concept`, and `c:linked` is the same as `link`.
fn world(concept_id: &str, relation: &str, link: &str, routes: &[Json]) -> Policy {
    let content = json!({
        "concepts": (["c:old", "c:new", "c:linked"].map(|id| concept(id, json!({})))),
        "mappings": [mapping("e", concept_id, json!({"relation": relation}))],
        "links": [{"id": "l", "from": "c:linked", "relation": "exactMatch", "to": link}],
    });
    let settings = Settings { unrouted: HoldOrSkip::Skip, ..settings(json!(routes)) };
    Policy::compile(vec![authority("a", content)], settings).unwrap()
}

fn exactly(concept: &str, routes: &[Json]) -> Policy {
    world(concept, "exactMatch", "c:old", routes)
}

fn to(name: &str, concept: &str, topic: &str) -> Json {
    route(name, concept, json!({"topic": topic}))
}

fn lenient(name: &str, concept: &str, topic: &str) -> Json {
    merged(to(name, concept, topic), json!({"risk": "read-only", "accept": ["closeMatch"]}))
}

fn progress_under(policy: &Policy, progress: Option<&Progress>) -> Progress {
    let (record, options) = (event("e", json!({})), Options { progress, ..Options::at(NOW) });
    decide(policy, &NoSchemas, &record.view(), &options).unwrap()[0].progress_when_held().unwrap()
}

/// `all` has had the event on the topic A, and `strict` is owed it on S.
fn held() -> Progress {
    let routes = [lenient("all", "c:*", "A"), to("strict", "c:old", "S")];
    progress_under(&world("c:old", "closeMatch", "c:old", &routes), None)
}

fn again(progress: &Progress, policy: &Policy) -> String {
    summary_with(policy, &event("e", json!({})), &Options { progress: Some(progress), ..Options::at(NOW) })
}

#[test]
fn a_corrected_event_goes_to_every_route_that_takes_it_and_has_not_had_it() {
    let (all, strict, new) = (lenient("all", "c:*", "A"), to("strict", "c:old", "S"), to("new", "c:new", "N"));
    for (routes, expected) in [
        (vec![all.clone(), strict.clone(), new.clone()], "routed > new"),
        (vec![all.clone(), to("strict", "c:*", "S"), new.clone()], "routed > strict > new"),
        (vec![all.clone(), strict.clone(), to("new", "c:new", "A")], "routed > new"),
        (vec![lenient("renamed", "c:*", "A"), to("moved", "c:old", "S"), new.clone()], "routed > new"),
        (vec![lenient("all", "c:*", "elsewhere"), strict.clone(), new.clone()], "routed > new"),
        (vec![all.clone(), strict.clone()], "ignored filtered"),
        (vec![strict], "ignored route_missing"),
        (vec![all, new], "quarantined route_missing > new owes strict"),
    ] {
        assert_eq!(again(&held(), &exactly("c:new", &routes)), expected, "{routes:?}");
    }
}

#[test]
fn an_owed_route_is_known_by_its_name_or_else_its_topic() {
    let all = lenient("all", "c:*", "A");
    let lacking = "quarantined route_missing owes strict";
    for (routes, expected) in [
        (vec![all.clone(), to("strict", "c:old", "S"), to("added", "c:old", "N")], "routed > strict"),
        (vec![all.clone(), to("renamed", "c:old", "S")], "routed > renamed"),
        (vec![lenient("one", "c:*", "A"), to("two", "c:old", "S")], "routed > two"),
        (vec![all.clone(), to("strict", "c:old", "elsewhere"), to("added", "c:old", "S")], "routed > strict"),
        (vec![all.clone(), to("strict", "c:old", "A")], "routed > strict"),
        (vec![lenient("strict", "c:*", "A"), to("all", "c:old", "S")], "routed > all"),
        (vec![all.clone(), to("strict", "c:old", "S"), to("other", "c:new", "S")], "routed > strict"),
        (vec![all.clone()], lacking),
        (vec![lenient("all", "c:*", "S")], lacking),
        (vec![all.clone(), to("other", "c:new", "S")], lacking),
        (vec![all.clone(), merged(to("picky", "c:old", "S"), json!({"where": {"id": "x"}}))], lacking),
        (vec![all, to("strict", "c:new", "S")], lacking),
    ] {
        assert_eq!(again(&held(), &exactly("c:old", &routes)), expected, "{routes:?}");
    }
}

#[test]
fn a_served_route_on_the_same_topic_is_not_taken_for_the_owed_one() {
    let routes = [lenient("all", "c:*", "T"), to("strict", "c:old", "T")];
    let held = progress_under(&world("c:old", "closeMatch", "c:old", &routes), None);
    let lacking = "quarantined route_missing owes strict";
    assert_eq!(again(&held, &exactly("c:old", &routes[..1])), lacking);
    assert_eq!(again(&held, &exactly("c:old", &[lenient("renamed", "c:*", "T")])), lacking);
    assert_eq!(again(&held, &exactly("c:old", &[routes[0].clone(), to("renamed", "c:old", "T")])), "routed > renamed");
}

#[test]
fn a_rewritten_entry_remembers_every_route_that_has_had_the_event() {
    let routes = [
        lenient("all", "c:*", "A"),
        to("strict", "c:old", "S"),
        lenient("new", "c:new", "N"),
        to("sure", "c:new", "U"),
    ];
    let rewritten = progress_under(&world("c:new", "closeMatch", "c:old", &routes), Some(&held()));
    assert_eq!(rewritten.served.iter().map(|route| &*route.name).collect::<Vec<_>>(), ["all", "new"]);
    assert_eq!(again(&rewritten, &exactly("c:new", &routes)), "routed > sure");
    assert_eq!(again(&rewritten, &exactly("c:old", &routes)), "routed > strict");
}

#[test]
fn a_corrected_link_changes_the_meaning_too() {
    let routes = [to("old", "c:old", "O"), to("new", "c:new", "N")];
    let held = progress_under(&world("c:linked", "closeMatch", "c:old", &routes), None);
    assert_eq!(again(&held, &world("c:linked", "exactMatch", "c:new", &routes)), "routed > new");
}

#[test]
fn an_entry_of_format_1_goes_only_where_it_cannot_have_been_and_is_never_dropped() {
    let routes = [lenient("all", "c:*", "A"), to("strict", "c:old", "S"), to("new", "c:new", "N")];
    let [quarantined, dead_letter] = [false, true].map(|is_dead| Progress::of_format_1(&["strict"], is_dead));
    let stays = "quarantined route_missing owes strict";
    assert_eq!(again(&quarantined, &exactly("c:old", &routes)), "routed > strict");
    assert_eq!(again(&quarantined, &exactly("c:new", &routes)), "routed > new");
    assert_eq!(again(&quarantined, &exactly("c:new", &routes[..2])), stays);
    assert_eq!(again(&quarantined, &exactly("c:new", &routes[1..2])), stays);
    assert_eq!(progress_under(&exactly("c:new", &routes[..2]), Some(&quarantined)), quarantined);
    assert_eq!(again(&dead_letter, &exactly("c:new", &routes)), stays);

    let edited = [to("had-it", "c:old", "H"), to("strict", "c:new", "S")];
    assert_eq!(again(&Progress { keeps_meaning: true, ..quarantined }, &exactly("c:old", &edited)), stays);
}
