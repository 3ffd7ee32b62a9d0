use serde_json::json;

use super::*;

fn concepts() -> Vec<Concept> {
    serde_json::from_value(json!([
        {
            "id": "urn:x:archive", "notation": "action.archive", "kind": "action", "status": "stable",
            "labels": {"en": "archive", "ja": "アーカイブする"},
            "expressions": {"es": ["Archiva esta conversación"], "en": ["archive this chat"]},
            "hardNegatives": {"en": ["archive this chat for legal hold"]},
        },
        {
            "id": "urn:x:close", "kind": "action", "status": "stable",
            "labels": {"en": "close", "de": "schließen", "fr": "fin"},
        },
        {"id": "urn:x:fin", "kind": "entity", "status": "stable", "labels": {"en": "fin"}},
        {"id": "urn:x:retain", "kind": "action", "status": "stable", "labels": {"en": "put on legal hold"}},
        {"id": "urn:x:archived", "kind": "event", "status": "stable", "labels": {"en": "thread archived"}},
        {
            "id": "urn:x:filed", "kind": "event", "status": "deprecated", "labels": {"en": "thread archived"},
            "relations": {"supersededBy": "urn:x:archived", "exactMatch": ["urn:x:archived"]},
        },
    ]))
    .unwrap()
}

fn query(text: &str) -> Query<'_> {
    Query { text, kind: None, language: None, limit: 5 }
}

fn result(query: Query<'_>) -> Option<String> {
    Resolver::new(&concepts()).resolve(query).concept.map(|id| id.to_string())
}

fn ranked(text: &str, kind: Option<Kind>) -> Vec<String> {
    Resolver::new(&concepts()).rank(text, kind, 5).iter().map(|candidate| candidate.concept.to_string()).collect()
}

#[test]
fn a_name_resolves_however_it_is_typed() {
    let texts =
        ["ARCHIVA  esta conversacio\u{301}n.", "\u{feff}archive\r\n", "ａｒｃｈｉｖｅ", "ｱｰｶｲﾌﾞする", "Action.Archive"];
    for text in texts {
        assert_eq!(result(query(text)).as_deref(), Some("urn:x:archive"), "{text}");
    }
    assert_eq!(result(query("SCHLIESSEN")).as_deref(), Some("urn:x:close"));
}

#[test]
fn a_near_miss_is_only_a_candidate() {
    for text in ["archiva esta conversacion", "archive this chat?", "do not archive this chat", "アーカイブして"]
    {
        assert_eq!(result(query(text)), None, "{text}");
        assert_eq!(ranked(text, None)[0], "urn:x:archive", "{text}");
    }
}

#[test]
fn a_shared_name_is_ambiguous_until_kind_or_language_settles_it() {
    let answer = Resolver::new(&concepts()).resolve(query("fin"));
    assert_eq!(
        (answer.status, answer.concept, answer.candidates.len()),
        (ResolutionStatus::AmbiguousExpression, None, 2)
    );
    assert_eq!(result(Query { kind: Some(Kind::Entity), ..query("fin") }).as_deref(), Some("urn:x:fin"));
    assert_eq!(result(Query { language: Some("FR-ca"), ..query("fin") }).as_deref(), Some("urn:x:close"));
}

#[test]
fn an_exact_successor_takes_over_a_shared_name() {
    assert_eq!(result(query("thread archived")).as_deref(), Some("urn:x:archived"));
}

#[test]
fn a_hard_negative_counts_against_its_concept() {
    assert!(!ranked("Archive this chat for legal hold", None).contains(&"urn:x:archive".to_owned()));
    assert_eq!(ranked("archive the chat for a legal hold", None)[0], "urn:x:retain");
}

#[test]
fn an_event_type_ranks_by_its_words() {
    assert_eq!(ranked("com.vendorC.threadArchived.v2", Some(Kind::Event)), ["urn:x:archived", "urn:x:filed"]);
    assert!(ranked("zzz.qqq", None).is_empty());
    assert!(ranked("", None).is_empty());
}
