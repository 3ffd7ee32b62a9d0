use std::{collections::BTreeMap, time::Duration};

use super::*;
use crate::{
    ids::{Digest, Span},
    policy::Input,
    trust::{History, Keyring, Outline, Probation, Rules},
};

const LENGTH: Span = Span(Duration::from_mins(15));
const HELD: &str = "quarantined semantic_change_pending";

/// One authority's history, as its routers keep it.
#[derive(Clone)]
struct Fleet {
    now: Timestamp,
    settings: Settings,
    in_force: Authority,
    history: Option<History>,
    outlines: BTreeMap<Digest, Arc<Outline>>,
    rules: BTreeMap<Digest, Arc<Rules>>,
}

impl Fleet {
    fn with(content: Json, settings: Settings) -> Self {
        let (in_force, (history, outlines, rules)) = (authority("a", json!({})), Default::default());
        let mut fleet = Self { now: NOW, settings, in_force, history, outlines, rules };
        fleet.sign(content);
        fleet
    }

    fn new(content: Json) -> Self {
        let watching = route("watch", "c:*", json!({"risk": "read-only", "accept": ["closeMatch"]}));
        Self::with(content, settings(json!([route("x", "c:x", json!({})), route("y", "c:y", json!({})), watching])))
    }

    fn sign(&mut self, content: Json) {
        self.now += SignedDuration::from_secs(1);
        let snapshot = Snapshot::unsigned("a", serde_json::from_value(content).unwrap(), self.now);
        self.in_force.snapshot = Some(Arc::new(snapshot));
        self.meet();
    }

    fn revoke(&mut self, ids: &[&str]) {
        self.now += SignedDuration::from_secs(1);
        self.in_force = revoking(self.in_force.clone(), ids);
        Arc::get_mut(self.in_force.revocations.as_mut().unwrap()).unwrap().created_at = self.now;
        self.meet();
    }

    fn wait(&mut self, minutes: i64) {
        self.now += SignedDuration::from_mins(minutes);
        self.meet();
    }

    fn meet(&mut self) {
        let rules = Arc::new(Rules::of(self.in_force.snapshot.clone().unwrap()));
        let stage = self.bare_policy().stage_of(0, &rules);
        self.outlines.insert(stage.rules, rules.outline.clone());
        self.rules.insert(stage.rules, rules);
        let history = self.history.get_or_insert_with(|| History::starting_with(stage.clone()));
        history.note(&stage, &Keyring::default());
        history.record(self.now);
        history.pass(LENGTH.0, self.now);
        history.prune(self.outlines.get(&history.stages[0].rules).map(Arc::as_ref));
    }

    /// An instance with an empty state folder.
    fn fresh(&self) -> Self {
        Self { rules: BTreeMap::new(), ..self.clone() }
    }

    fn bare_policy(&self) -> Policy {
        Policy::compile(vec![self.in_force.clone()], self.settings.clone()).unwrap()
    }

    fn policy(&self) -> Policy {
        let (mut policy, Self { history, outlines, rules, .. }) = (self.bare_policy(), self.clone());
        let (history, own) = (history.unwrap(), Rules::of(self.in_force.snapshot.clone().unwrap()));
        let is_abreast = history.ends_with(&policy.stage_of(0, &own));
        let probation = Probation { length: LENGTH, stages: history.stages, is_abreast, outlines, rules };
        policy.put_on_probation(vec![Some(Arc::new(probation))]);
        policy
    }

    fn stages(&self) -> usize {
        self.history.as_ref().unwrap().stages.len()
    }

    fn fate(&self, event_type: &str) -> String {
        summary(&self.policy(), &sample(event_type))
    }

    /// Each as `ID: BEFORE => AFTER`.
    fn changes(&self) -> Vec<String> {
        let told = |one: &crate::policy::Change| {
            format!("{}: {} => {}", one.id, one.before.as_deref().unwrap_or("?"), one.after)
        };
        self.policy().pending_changes("a").iter().map(told).collect()
    }
}

fn sample(event_type: &str) -> OwnedRecord {
    event(event_type, json!({"data": {"a": "1", "b": "2", "same": "1"}}))
}

fn catalog(mappings: &[Json], more: Json) -> Json {
    let properties = || json!({"properties": {"p": {"type": "string"}}});
    let concepts = ["c:x", "c:y", "c:z"].map(|id| concept(id, properties()));
    merged(json!({"concepts": concepts, "mappings": mappings}), more)
}

/// Events of the type `m` mean `concept`, and those of the type `k` stay as they are.
fn m_to(concept: &str, more: Json) -> Json {
    catalog(&[mapping("k", "c:x", json!({})), mapping("m", concept, more)], json!({}))
}

fn plain(concept: &str) -> Json {
    m_to(concept, json!({}))
}

fn ignoring(id: &str, event_type: Json) -> Json {
    json!({"id": id, "match": {"type": event_type}, "ignore": true})
}

#[test]
fn another_concept_reaches_only_read_only_routes_until_it_has_passed() {
    let mut fleet = Fleet::new(plain("c:x"));
    fleet.sign(plain("c:y"));
    fleet.wait(14);
    assert_eq!([fleet.fate("m"), fleet.fate("k")], [format!("{HELD} > watch owes y"), "routed > x > watch".into()]);
    assert_eq!(fleet.changes(), ["m: c:x (exactMatch) => c:y (exactMatch)"]);
    let (policy, record) = (fleet.policy(), sample("m"));
    let detail = decide(&policy, &NoSchemas, &record.view(), &Options::at(NOW)).unwrap()[0].detail();
    let cause = "It meant c:x, and now it means c:y. That change by a is on probation until 2027-01-15T08:15:02Z.";
    assert!(detail.starts_with(cause), "{detail}");
    let (contrast, unchanged) = (&policy.trials()[0].contrasts[0], &policy.rules()[0]);
    assert!(
        !contrast.may_differ_on_rule(unchanged)
            && !contrast.may_differ_on_concept(&policy, policy.node("c:x").unwrap())
    );

    fleet.wait(1);
    assert_eq!((fleet.fate("m"), fleet.stages()), ("routed > y > watch".into(), 1));
    assert!(fleet.policy().trials().is_empty());
}

#[test]
fn a_held_event_goes_on_under_whichever_meaning_stays_and_to_no_route_twice() {
    for mistake in ["c:y", "c:z"] {
        let mut fleet = Fleet::new(plain("c:x"));
        fleet.sign(plain(mistake));
        let (policy, record) = (fleet.policy(), sample("m"));
        let held = decide(&policy, &NoSchemas, &record.view(), &Options::at(NOW)).unwrap();
        assert_eq!(held[0].finding.as_ref().unwrap().reason, Reason::ChangePending);
        let progress = Progress { is_open: true, ..held[0].progress_when_held().unwrap() };
        let again = |fleet: &Fleet| {
            summary_with(&fleet.policy(), &record, &Options { progress: Some(&progress), ..Options::at(NOW) })
        };
        assert_eq!(again(&fleet), if mistake == "c:y" { format!("{HELD} owes y") } else { HELD.into() });
        let mut kept = fleet.clone();
        kept.wait(15);
        assert_eq!(again(&kept), if mistake == "c:y" { "routed > y" } else { "ignored filtered" });
        fleet.sign(plain("c:x"));
        assert_eq!((again(&fleet), fleet.changes()), ("routed > x".into(), vec![]));
    }
}

#[test]
fn a_replay_gets_through_to_a_read_only_route_alone() {
    let mut fleet = Fleet::new(plain("c:x"));
    fleet.sign(plain("c:y"));
    let policy = Policy::compile(fleet.policy().authorities().to_vec(), fleet.settings.clone()).unwrap();
    let to =
        |route: &str| summary_with(&policy, &sample("m"), &Options { only: Some(&[route.into()]), ..Options::at(NOW) });
    assert_eq!([to("watch"), to("y"), to("x")], ["routed > watch".into(), format!("{HELD} owes y"), HELD.into()]);
}

#[test]
fn each_change_has_its_own_clock_which_a_break_sets_back() {
    let both = |m, k| catalog(&[mapping("k", k, json!({})), mapping("m", m, json!({}))], json!({}));
    let mut fleet = Fleet::new(both("c:x", "c:x"));
    fleet.sign(both("c:y", "c:x"));
    fleet.wait(10);
    let mut broken = fleet.clone();
    fleet.sign(both("c:y", "c:y"));
    assert!(fleet.fate("m").starts_with(HELD) && fleet.changes().len() == 2);
    fleet.wait(5);
    for instance in [&fleet, &fleet.fresh()] {
        assert_eq!(
            [instance.fate("m"), instance.fate("k")],
            ["routed > y > watch".into(), format!("{HELD} > watch owes y")]
        );
    }
    // What has passed meanwhile is what counts as before.
    fleet.sign(both("c:x", "c:x"));
    assert!(fleet.fate("m").starts_with(HELD) && fleet.fate("k") == "routed > x > watch");

    broken.sign(both("c:x", "c:x"));
    broken.sign(both("c:y", "c:x"));
    broken.wait(14);
    assert!(broken.fate("m").starts_with(HELD));
    broken.wait(1);
    assert_eq!(broken.fate("m"), "routed > y > watch");
}

#[test]
fn what_had_no_meaning_is_not_delayed_and_has_one_from_then_on() {
    let mut fleet = Fleet::new(catalog(&[mapping("k", "c:x", json!({}))], json!({})));
    fleet.sign(plain("c:x"));
    for instance in [&fleet, &fleet.fresh()] {
        assert_eq!((instance.fate("m"), instance.changes()), ("routed > x > watch".into(), vec![]));
    }
    fleet.sign(plain("c:y"));
    assert!(fleet.fate("m").starts_with(HELD));
}

#[test]
fn names_labels_and_wider_matches_delay_nothing() {
    let mut fleet = Fleet::new(m_to("c:x", json!({"bind": {"p": "data.a"}})));
    let mut renamed = m_to("c:x", json!({"id": "renamed", "bind": {"p": "data.a"}, "justification": "why not"}));
    renamed["concepts"][0]["labels"] = json!({"en": "better"});
    fleet.sign(renamed);
    assert_eq!(fleet.stages(), 1);
    fleet.sign(m_to("c:x", json!({"match": {"type": ["m", "n"]}, "bind": {"p": "data.a"}})));
    assert_eq!([fleet.fate("m"), fleet.fate("n")], ["routed > x > watch"; 2]);
    assert_eq!(fleet.changes(), [""; 0]);
}

#[test]
fn other_values_are_held_and_the_same_by_another_path_are_not() {
    let bound = |path| m_to("c:x", json!({"bind": {"p": path}}));
    for (path, fate) in [("data.b", format!("{HELD} > watch owes x")), ("data.same", "routed > x > watch".into())] {
        let mut fleet = Fleet::new(bound("data.a"));
        fleet.sign(bound(path));
        assert_eq!(fleet.fate("m"), fate);
        assert_eq!(fleet.changes(), [format!("m: c:x (exactMatch); p from data.a => c:x (exactMatch); p from {path}")]);
    }
}

#[test]
fn nothing_is_newly_ignored_or_taken_from_an_ignore_record_before_its_time() {
    let with = |mappings: &[Json]| catalog(mappings, json!({}));
    let (m, broad) = (mapping("m", "c:x", json!({})), ignoring("rest", json!({"prefix": "m"})));
    let cases = [
        (
            with(std::slice::from_ref(&m)),
            with(&[ignoring("m", json!("m"))]),
            HELD.to_owned(),
            "ignored ignored_by_mapping",
        ),
        (
            with(&[m.clone(), broad.clone()]),
            with(std::slice::from_ref(&broad)),
            HELD.into(),
            "ignored ignored_by_mapping",
        ),
        (with(&[]), with(std::slice::from_ref(&broad)), HELD.into(), "ignored ignored_by_mapping"),
        (
            with(std::slice::from_ref(&broad)),
            with(&[m.clone(), broad.clone()]),
            format!("{HELD} > watch owes x"),
            "routed > x > watch",
        ),
    ];
    for (before, after, meanwhile, afterwards) in cases {
        let mut fleet = Fleet::new(before);
        fleet.sign(after);
        assert_eq!([fleet.fate("m"), fleet.fresh().fate("m")], [&*meanwhile; 2]);
        assert_eq!(fleet.changes().len(), 1, "{meanwhile}");
        fleet.wait(15);
        assert_eq!(fleet.fate("m"), afterwards);
    }
    let mut fleet = Fleet::new(with(&[m, broad.clone()]));
    fleet.sign(with(&[mapping("m", "c:y", json!({})), broad]));
    assert_eq!((fleet.fate("more"), fleet.changes().len()), ("ignored ignored_by_mapping".into(), 1));
}

#[test]
fn a_revocation_stops_a_clock_and_leaves_what_had_passed() {
    let anew = |concept| m_to(concept, json!({"id": "m2"}));
    let mut fleet = Fleet::new(plain("c:x"));
    let mut replaced = fleet.clone();
    fleet.sign(plain("c:y"));
    fleet.wait(10);
    fleet.revoke(&["m"]);
    fleet.wait(60);
    assert_eq!(fleet.fate("m"), "quarantined semantic_mapping_revoked");
    let (mut reinstated, mut withdrawn) = (fleet.clone(), fleet.clone());
    reinstated.revoke(&[]);
    fleet.sign(anew("c:y"));
    withdrawn.sign(anew("c:x"));
    assert!(reinstated.fate("m").starts_with(HELD) && fleet.fate("m").starts_with(HELD));
    assert_eq!((withdrawn.fate("m"), withdrawn.changes()), ("routed > x > watch".into(), vec![]));

    replaced.revoke(&["m"]);
    replaced.wait(60);
    assert_eq!(replaced.stages(), 1);
    replaced.sign(anew("c:y"));
    assert_eq!(replaced.changes(), ["m2: c:x (exactMatch) => c:y (exactMatch)"]);
    assert!(replaced.fate("m").starts_with(HELD));
}

#[test]
fn a_snapshot_that_is_revoked_as_a_whole_never_passes() {
    let mut fleet = Fleet::new(plain("c:x"));
    fleet.sign(plain("c:y"));
    fleet.revoke(&[&fleet.in_force.snapshot.as_ref().unwrap().manifest.digest.to_string()]);
    fleet.wait(60);
    let mut mended = fleet.clone();
    mended.sign(plain("c:x"));
    assert_eq!([mended.fate("m"), mended.fate("k")], ["routed > x > watch"; 2]);
    fleet.revoke(&[]);
    assert!(fleet.fate("m").starts_with(HELD));
}

#[test]
fn a_new_way_to_a_route_that_changes_state_is_held_and_the_loss_of_one_is_not() {
    let link = |relation| json!({"id": relation, "from": "c:z", "relation": relation, "to": "c:y"});
    let linked = |links: &[Json]| merged(plain("c:z"), json!({"links": links}));
    let with_z = |more: Json| {
        let mut content = plain("c:z");
        content["concepts"][2] = merged(content["concepts"][2].take(), more);
        content
    };
    let mut draft = plain("c:y");
    draft["concepts"][1]["status"] = json!("draft");
    let replaced = json!({"status": "deprecated", "relations": {"supersededBy": "c:y", "exactMatch": "c:y"}});
    let cases = [
        (m_to("c:y", json!({"relation": "closeMatch"})), plain("c:y")),
        (draft, plain("c:y")),
        (plain("c:z"), linked(&[link("exactMatch")])),
        (linked(&[link("exactMatch"), link("incompatible")]), linked(&[link("exactMatch")])),
        (plain("c:z"), with_z(replaced)),
    ];
    for (before, after) in cases {
        let (mut fleet, mut reverse) = (Fleet::new(before.clone()), Fleet::new(after.clone()));
        fleet.sign(after.clone());
        assert_eq!([fleet.fate("m"), fleet.fresh().fate("m")], [&*format!("{HELD} > watch owes y"); 2], "{before}");
        assert_eq!((fleet.fate("k"), fleet.changes().len()), ("routed > x > watch".into(), 1));
        reverse.sign(before);
        assert!(!reverse.fate("m").starts_with(HELD));
        reverse.sign(after);
        assert_eq!(reverse.fate("m"), "routed > y > watch");
    }
}

#[test]
fn a_claim_is_held_if_it_was_refused_or_ignored_before() {
    let declaring = |listed: Json| json!({"id": "d", "match": {"type": "m"}, "declared": listed});
    let claiming = event("m", json!({"semantictype": "c:y"}));
    for (before, fate) in [
        (mapping("k", "c:x", json!({})), "routed > y > watch".to_owned()),
        (declaring(json!(["c:y"])), "routed > y > watch".to_owned()),
        (declaring(json!(["c:x"])), format!("{HELD} > watch owes y")),
        (ignoring("d", json!("m")), format!("{HELD} > watch owes y")),
    ] {
        let mut fleet = Fleet::new(catalog(&[before], json!({})));
        fleet.sign(catalog(&[declaring(json!(["c:x", "c:y"]))], json!({})));
        assert_eq!(summary(&fleet.policy(), &claiming), fate);
    }
}

#[test]
fn a_payload_that_only_the_new_meaning_refuses_is_no_dead_letter_yet() {
    let mut fleet = Fleet::new(plain("c:x"));
    let strict = m_to("c:y", json!({"allowedSchemas": [{"file": "s.json", "dataschema": "urn:s"}]}));
    fleet.sign(merged(strict, json!({"schemas": {"s.json": r#"{"type": "array"}"#}})));
    let record = event("m", json!({"dataschema": "urn:s", "data": {}}));
    assert_eq!(summary(&fleet.policy(), &record), HELD);
    fleet.wait(15);
    assert_eq!(summary(&fleet.policy(), &record), "dead-lettered schema_violation");
}

#[test]
fn a_wrapper_that_changes_holds_the_element_or_else_the_whole_record() {
    let wrapped = |each: &str, event_type: &str| {
        let wrapper = json!({"id": "w", "each": each, "attributes": {"type": event_type, "source": {"const": "/s"}}});
        let first = mapping("m", "c:x", json!({"match": {"type": "m", "parent.v": 1}}));
        catalog(&[first, mapping("n", "c:y", json!({}))], json!({"wrappers": [wrapper]}))
    };
    let value = json!({"v": 1, "all": [{"a": "m", "b": "n"}, {"a": "n", "b": "n"}], "others": [{"a": "m"}]});
    let record = OwnedRecord { topic: "in".into(), value: Some(value.to_string().into()), ..Default::default() };
    let inputs = vec![Input { topic: Some("in".into()), wrap: Some("w".into()), ..Default::default() }];
    let settings = Settings { inputs, ..settings(json!([route("x", "c:x", json!({})), route("y", "c:y", json!({}))])) };
    let mut without_parent = wrapped("data.all", "data.a");
    without_parent["mappings"][0] = mapping("m", "c:y", json!({}));
    for (after, fate) in [
        (wrapped("data.all", "data.b"), format!("{HELD} owes y | routed > y")),
        (without_parent, format!("{HELD} owes y | routed > y")),
        (wrapped("data.others", "data.a"), HELD.into()),
        (wrapped("data.all", "data.nothing"), HELD.into()),
    ] {
        let mut fleet = Fleet::with(wrapped("data.all", "data.a"), settings.clone());
        fleet.sign(after);
        assert_eq!((summary(&fleet.policy(), &record), fleet.changes().len()), (fate, 1));
        fleet.wait(15);
        assert!(!summary(&fleet.policy(), &record).contains(HELD));
    }
}

#[test]
fn an_event_that_is_given_up_to_another_authority_is_held_and_listed() {
    let mut fleet = Fleet::new(plain("c:x"));
    fleet.sign(catalog(&[mapping("k", "c:x", json!({}))], json!({})));
    let other = authority("b", json!({"mappings": [mapping("m", "c:y", json!({})), mapping("n", "c:y", json!({}))]}));
    let both = Policy::compile(vec![fleet.policy().authorities()[0].clone(), other], fleet.settings).unwrap();
    assert_eq!(
        ["m", "n"].map(|one| summary(&both, &sample(one))),
        [&*format!("{HELD} > watch owes y"), "routed > y > watch"]
    );
    assert_eq!(Vec::from_iter(both.pending_changes("a").iter().map(|change| &change.id)), ["b#m"]);
}

#[test]
fn without_the_earlier_rules_all_that_a_changed_mapping_matches_is_held() {
    let mut fleet = Fleet::new(plain("c:x"));
    fleet.sign(m_to("c:x", json!({"match": {"type": ["m", "n"]}})));
    let mut fresh = fleet.fresh();
    assert!(fresh.fate("m").starts_with(HELD) && fresh.fate("n").starts_with(HELD));
    assert_eq!(
        (fresh.fate("k"), fresh.changes()),
        ("routed > x > watch".into(), vec!["m: ? => c:x (exactMatch)".into()])
    );
    fresh.outlines.clear();
    assert!(fresh.fate("k").starts_with(HELD));
}

#[test]
fn an_instance_that_is_behind_passes_only_what_the_fleet_still_has() {
    let mut fleet = Fleet::new(plain("c:x"));
    let first = fleet.in_force.clone();
    fleet.sign(plain("c:y"));
    let mistaken = fleet.in_force.clone();
    let at = |fleet: &Fleet, in_force: &Authority| Fleet { in_force: in_force.clone(), ..fleet.fresh() }.fate("m");
    assert_eq!(at(&fleet, &first), "routed > x > watch");
    let mut kept = fleet.clone();
    kept.sign(catalog(&[mapping("m", "c:y", json!({}))], json!({})));
    fleet.sign(plain("c:x"));
    [&mut fleet, &mut kept].into_iter().for_each(|fleet| fleet.wait(15));
    assert!(at(&fleet, &mistaken).starts_with(HELD) && at(&kept, &first).starts_with(HELD));
    assert_eq!(at(&kept, &mistaken), "routed > y > watch");
}

#[test]
fn a_history_stays_short_and_outlasts_one_that_was_begun_without_it() {
    let numbered = |number: usize| {
        catalog(&[mapping("m", "c:y", json!({})), mapping(&format!("t{number}"), "c:x", json!({}))], json!({}))
    };
    let mut fleet = Fleet::new(plain("c:x"));
    for number in 0..40 {
        fleet.sign(numbered(number));
        assert_eq!(fleet.fate("m").starts_with(HELD), number < 3);
        fleet.wait(5);
    }
    assert_eq!(fleet.stages(), 16);

    fleet.sign(plain("c:x"));
    let mut anew = Fleet { history: None, ..fleet.clone() };
    anew.meet();
    let (ours, theirs, keys) = (fleet.history.clone().unwrap(), anew.history.unwrap(), Keyring::default());
    assert!(ours.joined_with(&theirs, &keys) == ours && theirs.joined_with(&ours, &keys) == ours);
}
