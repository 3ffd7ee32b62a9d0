use cloudevents::{AttributesReader, Event as SdkEvent};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::*;
use crate::{
    ids::Reason,
    record::{Header, OwnedRecord},
};

const BODY: &str = r#""specversion":"1.0","id":"e","source":"/s","type":"t""#;
const BINARY: [(&str, &[u8]); 4] =
    [("ce_specversion", b"1.0"), ("ce_id", b"e"), ("ce_source", b"/s"), ("ce_type", b"t")];

fn record(headers: &[(&str, &[u8])], value: impl AsRef<[u8]>) -> OwnedRecord {
    let header = |(name, value): &(&str, &[u8])| Header {
        name: name.as_bytes().to_vec().into(),
        value: Some(value.to_vec().into()),
    };
    OwnedRecord {
        headers: headers.iter().map(header).collect(),
        value: Some(value.as_ref().to_vec()),
        ..Default::default()
    }
}

fn binary(more: &[(&str, &[u8])], value: impl AsRef<[u8]>) -> OwnedRecord {
    record(&[&BINARY, more].concat(), value)
}

fn refusal(record: &OwnedRecord) -> (Reason, String) {
    let finding = Event::read(&record.view()).unwrap_err();
    (finding.reason, finding.cause)
}

fn rewritten(input: &OwnedRecord, mode: Option<Mode>, data: Option<NewData<'static>>) -> OwnedRecord {
    let event = Event::read(&input.view()).unwrap();
    let message = event.rewrite(Change { mode, data, added: &[("ce_semantictype", "urn:c".into())] }).unwrap();
    let message = message.detached(&input.headers);
    OwnedRecord { value: message.value.map(Cow::into_owned), headers: message.headers, ..Default::default() }
}

fn text(record: &OwnedRecord) -> &str {
    str::from_utf8(record.value.as_deref().unwrap()).unwrap()
}

fn headers(record: &OwnedRecord) -> Vec<String> {
    let line = |header: &Header<'_>| {
        format!("{}={}", String::from_utf8_lossy(&header.name), header.value_text().unwrap_or("?"))
    };
    record.headers.iter().map(line).collect()
}

#[test]
fn header_spellings_of_real_producers_are_read() {
    let event_hubs: [(&str, &[u8]); 4] = [
        ("cloudEvents_specversion", b"\xa1\x031.0"),
        ("cloudEvents:id", b"\xa1\x01e"),
        ("cloudEvents_source", b"\xb1\0\0\0\x02/s"),
        ("cloudEvents_type", b"\xa1\x01t"),
    ];
    let connect: [(&str, &[u8]); 4] =
        [("ce_specversion", b"\"1.0\""), ("ce_id", b"\"e\""), ("ce_source", b"\"/s\""), ("CE_Type", b"\"t\"")];
    let spring: [(&str, &[u8]); 5] = [
        ("ce-specversion", b"1.0"),
        ("ce-id", b"e"),
        ("ce-source", b"\"/s\""),
        ("ce-type", b"t"),
        ("spring_json_header_types", b"{}"),
    ];
    for spelling in [&event_hubs[..], &connect, &spring] {
        let input = record(spelling, "{}");
        assert_eq!(Event::read(&input.view()).unwrap().identity(), ["e", "/s", "t"]);
        let regular = headers(&rewritten(&input, Some(Mode::Binary), None));
        assert!(
            ["ce_id=e", "ce_source=/s", "ce_type=t"].iter().all(|line| regular.contains(&line.to_string())),
            "{regular:?}"
        );
    }
}

#[test]
fn an_event_that_can_be_read_in_two_ways_is_malformed() {
    let marked: (&str, &[u8]) = ("content-type", b"application/cloudevents+json");
    for (input, cause) in [
        (binary(&[("ce-TYPE", b"u")], ""), "two values of `type`"),
        (record(&[], format!(r#"{{{BODY},"typ\u0065":"u"}}"#)), "two values of `type`"),
        (record(&[], format!(r#"{{{BODY},"data":1,"data":2}}"#)), "two values of `data`"),
        (record(&[marked, ("ce_type", b"u")], format!("{{{BODY}}}")), "two values of `type`"),
        (binary(&[marked, ("content-type", b"text/plain")], "{}"), "another binary mode"),
        (record(&[], r#"{"specversion":"1.0","id":7,"source":"/s","type":"t"}"#), "`id` is 7"),
        (record(&[], format!("{{{BODY}}} x")), "broken JSON"),
        (record(&[("content-type", b"application/cloudevents-batch+json")], "[]"), "only single events"),
    ] {
        let (reason, found) = refusal(&input);
        assert!(reason == Reason::EventMalformed && found.contains(cause), "{cause}: {found}");
    }
}

#[test]
fn a_tombstone_with_an_inserted_content_type_is_still_one() {
    let input = OwnedRecord { value: None, ..record(&[("content-type", b"application/cloudevents+json")], "") };
    assert_eq!(refusal(&input).0, Reason::Tombstone);
}

#[test]
fn the_limits_are_exact() {
    let nested =
        |depth| record(&[], format!(r#"{{{BODY},"x":"[[[[","data":{}{}}}"#, "[".repeat(depth), "]".repeat(depth)));
    assert!(Event::read(&nested(MAX_NESTING - 1).view()).is_ok());
    assert_eq!(refusal(&nested(MAX_NESTING)).0, Reason::EventTooLarge);
    assert_eq!(refusal(&binary(&[], vec![0; MAX_BYTES])).0, Reason::EventTooLarge);
}

#[test]
fn our_names_on_an_input_are_not_passed_on() {
    let forged: [(&str, &[u8]); 3] = [("Semroute.Origin", b"x/0/0"), ("ce_semanticmapping", b"x"), ("via", b"a")];
    let output =
        rewritten(&record(&forged, format!(r#"{{ "SemanticType":1, {BODY} ,"semanticreleased":"x" }}"#)), None, None);
    assert_eq!(text(&output), format!(r#"{{ {BODY},"semantictype":"urn:c" }}"#));
    assert_eq!(headers(&output), ["via=a"]);
}

#[test]
fn a_change_of_mode_keeps_the_payload_as_written() {
    let payload = r#"{"total":49.90,"ref":12345678901234567890123}"#;
    let structured = record(&[("via", b"a")], format!(r#"{{{BODY},"count":5,"subject":null,"data":{payload}}}"#));
    let as_binary = rewritten(&structured, Some(Mode::Binary), None);
    assert_eq!(text(&as_binary), payload);
    assert_eq!(
        headers(&as_binary).join(" "),
        "via=a ce_specversion=1.0 ce_id=e ce_source=/s ce_type=t ce_count=5 content-type=application/json ce_semantictype=urn:c"
    );
    let back = rewritten(&as_binary, Some(Mode::Structured), None);
    assert_eq!(
        text(&back),
        format!(
            r#"{{{BODY},"count":"5","datacontenttype":"application/json","semantictype":"urn:c","data":{payload}}}"#
        )
    );
    assert_eq!(headers(&back), ["via=a", "content-type=application/cloudevents+json"]);
}

#[test]
fn a_new_payload_takes_the_old_ones_framing_and_signature_along() {
    let old: [(&str, &[u8]); 4] = [
        ("content-type", b"application/avro"),
        ("ce_dssematerial", b"sig"),
        ("ce_dataschema", b"urn:old"),
        ("__value_schema_id", b"\x01"),
    ];
    let data = NewData::json(Some(b"{}".to_vec()), Some("urn:new"));
    assert_eq!(
        headers(&rewritten(&binary(&old, [0]), None, Some(data))).join(" "),
        "ce_specversion=1.0 ce_id=e ce_source=/s ce_type=t ce_dataschema=urn:new content-type=application/json ce_semantictype=urn:c"
    );
}

#[test]
fn headers_stay_as_one_beside_a_new_payload_only_if_none_has_to_go() {
    let kept = ["traceparent", "ce_subject", "ce_region"];
    let dropped = ["ce_dataschema", "ce_dssematerial", "ce_semanticmapping", "semroute.route", "contentType"];
    let framing = ["__value_schema_id", "apicurio.value.globalId"];
    for name in kept.into_iter().chain(dropped).chain(framing) {
        let input = binary(&[("content-type", b"application/json"), (name, b"x")], "1");
        let (view, data) = (input.view(), Some(NewData::json(Some(b"{}".to_vec()), None)));
        let message = Event::read(&view).unwrap().rewrite(Change { mode: None, data, added: &[] }).unwrap();
        let stays = message.detached(view.headers).headers.iter().any(|header| header.is(name));
        assert_eq!([message.keeps_headers, stays], [kept.contains(&name); 2], "{name}");
    }
}

#[test]
fn a_stray_header_does_not_become_an_attribute_in_binary_mode() {
    let input = record(&[("ce_subject", b"a"), ("ce-subject", b"b"), ("trace", b"1")], format!("{{{BODY}}}"));
    assert_eq!(
        headers(&rewritten(&input, Some(Mode::Binary), None)),
        ["trace=1", "ce_specversion=1.0", "ce_id=e", "ce_source=/s", "ce_type=t", "ce_semantictype=urn:c"]
    );
    assert_eq!(rewritten(&input, None, None).headers, input.headers);
}

#[test]
fn binary_mode_is_refused_where_it_would_read_as_another_event() {
    let nested = format!(r#"{{{BODY},"datacontenttype":"application/cloudevents+json","data":{{{BODY}}}}}"#);
    let quoted = format!(r#"{{{BODY},"subject":"\"a\""}}"#);
    for (input, name) in [
        (record(&[], nested), "`datacontenttype`"),
        (record(&[("spring_json_header_types", b"{}")], quoted), "`subject`"),
    ] {
        let event = Event::read(&input.view()).unwrap();
        let finding = event.rewrite(Change { mode: Some(Mode::Binary), data: None, added: &[] }).unwrap_err();
        assert_eq!(finding.reason, Reason::NormalizationFailed);
        assert!(finding.cause.contains(name), "{finding}");
    }
}

#[test]
fn a_member_cannot_turn_into_another_attributes_header() {
    for name in ["Type", r"type\u0000"] {
        let input = record(&[], format!(r#"{{{BODY},"{name}":"u"}}"#));
        let change = Change { mode: Some(Mode::Binary), data: None, added: &[] };
        assert_eq!(
            Event::read(&input.view()).unwrap().rewrite(change).unwrap_err().reason,
            Reason::NormalizationFailed
        );
    }
}

fn any_json() -> impl Strategy<Value = String> {
    let scalar = prop_oneof![
        "-?[1-9][0-9]{0,24}(\\.[0-9]{1,20})?([eE][+-]?[0-9])?",
        "(true|false|null)",
        r#""([a-z{}\[\],:é ]|\\"|\\\\|\\/|\\u00e9){0,8}""#,
    ];
    scalar.prop_recursive(3, 12, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(|items| format!("[{}]", items.join(" ,"))),
            prop::collection::btree_map("[a-c]|semantictype", inner, 0..4).prop_map(|members| {
                format!(
                    "{{{}}}",
                    members.iter().map(|(name, json)| format!("\"{name}\": {json}")).collect::<Vec<_>>().join(",")
                )
            }),
        ]
    })
}

/// A structured event's members as written, each with white space around it, in any order.
fn any_members() -> impl Strategy<Value = Vec<(String, String, String)>> {
    let extensions =
        prop::collection::btree_map("x[a-z]{1,4}|semantic(type|mapping)", r#""[a-zé ]{0,5}"|true|[1-9]"#, 0..4);
    (extensions, prop::option::of(any_json()), prop::collection::vec("[ \t\r\n]{0,2}", 20)).prop_flat_map(
        |(extensions, data, spaces)| {
            let mut members: Vec<String> = BODY.split(',').map(str::to_owned).collect();
            members.push(r#""time":"2025-06-30T23:59:58.123456700+05:45""#.to_owned());
            members.extend(extensions.iter().map(|(name, json)| format!("\"{name}\" : {json}")));
            members.extend(data.map(|json| format!("\"data\":{json}")));
            let spaced = members
                .into_iter()
                .zip(spaces.chunks(2))
                .map(|(member, space)| (space[0].clone(), member, space[1].clone()));
            Just(spaced.collect::<Vec<_>>()).prop_shuffle()
        },
    )
}

fn object(members: &[(String, String, String)]) -> String {
    format!(
        "{{{}}}",
        members.iter().map(|(before, member, after)| format!("{before}{member}{after}")).collect::<Vec<_>>().join(",")
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn splicing_keeps_every_other_byte(members in any_members(), bom in "\u{feff}?", end in "[ \n]{0,2}") {
        let (ours, theirs): (Vec<_>, Vec<_>) = members.iter().cloned().partition(|(_, member, _)| member.starts_with("\"semantic"));
        let input = format!("{bom}{}{end}", object(&members));
        let output = rewritten(&record(&[], &input), None, None);
        let without_added = text(&output).replacen(r#","semantictype":"urn:c""#, "", 1);
        if ours.is_empty() {
            prop_assert_eq!(without_added, input);
        } else {
            // Only the white space beside a removed member may go with it.
            let mut rest = without_added;
            for (_, member, _) in &theirs {
                prop_assert!(rest.contains(member));
                rest = rest.replacen(member, "", 1);
            }
            let punctuation: String = rest.split_ascii_whitespace().collect();
            prop_assert_eq!(punctuation, format!("{bom}{{{}}}", ",".repeat(theirs.len() - 1)));
        }
    }

    #[test]
    fn the_sdk_reads_what_we_write_of_any_event_that_it_read(members in any_members(), through_binary: bool) {
        let input = record(&[], object(&members));
        let before: SdkEvent = serde_json::from_str(text(&input)).unwrap();
        let output = match through_binary {
            true => rewritten(&rewritten(&input, Some(Mode::Binary), None), Some(Mode::Structured), None),
            false => rewritten(&input, None, None),
        };
        let after: SdkEvent = serde_json::from_str(text(&output)).unwrap();
        let extensions = |event: &SdkEvent, ours: bool| -> Value {
            let chosen = event.iter_extensions().filter(|(name, _)| is_own_attribute(name.as_bytes()) == ours);
            chosen.map(|(name, value)| (name, value.to_string())).collect()
        };
        prop_assert_eq!(extensions(&after, true), json!({"semantictype": "urn:c"}));
        prop_assert_eq!(extensions(&after, false), extensions(&before, false));
        prop_assert_eq!((after.id(), after.ty(), after.time(), after.data()), (before.id(), before.ty(), before.time(), before.data()));
    }
}

#[test]
fn skimming_finds_the_members_that_serde_json_does_or_leaves_them_to_it() {
    let values = r#"null true false 0 -0 1.10 -12.5 1e3 01 1. - "" "a" "é" "a\"\\\/b" "\u00e9" "\ud83d" "\ud83d\ude00" "\x" [] {}
        [1,[null,{"a":"0123456789abcdefghij"}]] {"a":{"a":1},"\n":[]} [1,] {"a"} {"a":1,}"#;
    let values: Vec<_> = values.split_whitespace().collect();
    let names = ["id", "data", "data_base64", "dataschema", "", r"\u0069d", "a-name-of-more-than-sixteen-bytes"];
    let (mut rng, mut skimmed, mut refused) = (fastrand::Rng::with_seed(5), 0, 0);
    for _ in 0..10_000 {
        let members = (0..rng.u8(..4)).map(|_| {
            let space = rng.choice(["", "", " ", "\r\n\t"]).unwrap();
            format!("{space}\"{}\"{space}:{space}{}{space}", rng.choice(names).unwrap(), rng.choice(&values).unwrap())
        });
        let mut value = format!("{{{}}}", members.collect::<Vec<_>>().join(",")).into_bytes();
        let at = rng.usize(..value.len());
        match rng.u8(..6) {
            0 => value[at] = rng.u8(..),
            1 => value.insert(at + 1, *rng.choice(b"\"\\,:[]{}0.e\n\0").unwrap()),
            2 => drop(value.remove(at)),
            _ => {}
        }
        match (structured::skimmed(&value), structured::parsed(&value)) {
            (Some(ours), theirs) => {
                skimmed += 1;
                assert_eq!(format!("Some({ours:?})"), format!("{:?}", theirs.ok()), "{}", value.escape_ascii());
            }
            (None, theirs) => refused += usize::from(theirs.is_err()),
        }
    }
    assert!(skimmed > 2000 && refused > 2000, "{skimmed} skimmed, {refused} refused");
}
