//! A marker in every place of a record but `type`, `source` and `id`, under concepts of every shape.

use fastrand::Rng;

use super::{
    typed::{FORMATS, registered, with_registry},
    *,
};
use crate::record::Header;

const MARKER: &str = "zq7marker";

/// A property, and a value for it that has the marker in all that is personal or undeclared.
fn generate(rng: &mut Rng, depth: usize, is_in_personal: bool) -> (Json, Json) {
    let says_so = rng.u8(..4) == 0;
    let is_personal = is_in_personal || says_so;
    let (mut property, value) = match rng.u8(..if depth < 3 { 7 } else { 4 }) {
        0 | 1 => (json!({"type": "string"}), json!(if is_personal { MARKER } else { "clean" })),
        2 => (json!({"type": "json"}), json!({MARKER: [MARKER]})),
        // Now and then the marker is no integer, so that it comes to a cause.
        3 => (json!({"type": "integer"}), if rng.u8(..8) == 0 { json!(MARKER) } else { json!(7) }),
        4 => {
            let (items, value) = generate(rng, depth + 1, is_personal);
            (json!({"type": "list", "items": items}), json!([value, value]))
        }
        _ => {
            let (properties, value) = generate_members(rng, depth + 1, is_personal);
            (json!({"type": "object", "properties": properties}), value)
        }
    };
    if says_so {
        property["personal"] = true.into();
    }
    (property, value)
}

fn generate_members(rng: &mut Rng, depth: usize, is_in_personal: bool) -> (Json, Json) {
    let (mut properties, mut value) = (json!({}), json!({MARKER: MARKER}));
    for number in 1..rng.u8(2..5) {
        let name = format!("p{number}");
        (properties[&name], value[&name]) = generate(rng, depth, is_in_personal);
        (properties[&name]["number"], properties[&name]["required"]) = (number.into(), rng.bool().into());
    }
    (properties, value)
}

fn planted(rng: &mut Rng, data: &Json) -> OwnedRecord {
    let version = [format!("1.0.{MARKER}"), "1.0".into(), "0.3".into(), "1.0".into(), MARKER.into()];
    let mut attributes = json!({
        "specversion": rng.choice(version), "id": "e", "source": "/s", "type": "paid",
        "subject": MARKER, "time": rng.choice([MARKER, "2027-01-01T00:00:00Z"]), "dataschema": MARKER, "schemaurl": MARKER,
        "traceparent": MARKER, "partitionkey": MARKER, "dssematerial": MARKER, "semanticmapping": MARKER, MARKER: MARKER,
    });
    if rng.u8(..8) == 0 {
        attributes["semantictype"] = MARKER.into();
    }
    let others =
        [MARKER, "traceparent", "semroute.route", "spring_json_header_types", "apicurio.key.globalId", "ce-other"];
    let mut headers: Vec<_> = others.iter().map(|name| (name.to_string(), MARKER.to_owned())).collect();
    let media_type = format!("application/json; who={MARKER}");
    let value = if rng.bool() {
        let prefix = *rng.choice(&["ce_", "ce-", "cloudEvents:", "CE_"]).unwrap();
        let all = attributes.as_object().unwrap().iter();
        headers.extend(all.map(|(name, text)| (format!("{prefix}{name}"), text.as_str().unwrap().to_owned())));
        headers.push(("content-type".into(), media_type));
        data.to_string()
    } else {
        headers.push(("content-type".into(), format!("application/cloudevents+json; who={MARKER}")));
        let more =
            json!({"datacontenttype": media_type, "data": data, format!("no{MARKER}"): null, "deep": {"a": MARKER}});
        merged(attributes, more).to_string()
    };
    rng.shuffle(&mut headers);
    let header = |(name, text): (String, String)| Header {
        name: name.into_bytes().into(),
        value: Some(text.into_bytes().into()),
    };
    let (key, value, headers) = (Some(MARKER.into()), Some(value.into()), headers.into_iter().map(header).collect());
    OwnedRecord { topic: "in".into(), key, value, headers, ..Default::default() }
}

fn has_marker(copy: &OwnedRecord) -> bool {
    let headers = copy.headers.iter().flat_map(|header| [Some(&*header.name), header.value.as_deref()]);
    let mut parts = headers.chain([copy.key.as_deref(), copy.value.as_deref()]).flatten();
    parts.any(|bytes| String::from_utf8_lossy(bytes).to_lowercase().contains(MARKER))
}

#[test]
fn no_byte_of_a_closed_routes_copy_or_of_a_logged_cause_has_the_marker() {
    let (mut copies, mut causes) = (0, 0);
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let (properties, data) = generate_members(rng, 0, false);
        let bind: Json = properties.as_object().unwrap().keys().map(|name| (name, format!("data.{name}"))).collect();
        let content = json!({
            "concepts": [concept("c:paid", json!({"properties": properties}))],
            "mappings": [mapping("paid", "c:paid", json!({"bind": bind}))],
        });
        let closed = |format: &&str| {
            let personal = if rng.bool() { json!("omit") } else { json!({"hash": "secret"}) };
            let modes: &[_] = if *format == "json" { &["original", "binary", "structured"] } else { &["original"] };
            let filter = if rng.u8(..10) == 0 { json!({"subject": {"gt": 1}}) } else { json!({}) };
            let keys = json!({"payload": "normalized", "format": format, "personal": personal, "mode": rng.choice(modes), "where": filter});
            route(format, "c:paid", keys)
        };
        let routes: Vec<_> = FORMATS.iter().map(closed).chain([route("all", "c:paid", json!({}))]).collect();
        let (policy, record) = (with_registry(content, routes.into()), planted(rng, &data));
        let decisions = decide(&policy, &registered(), &record.view(), &Options::for_writing(NOW)).unwrap();
        for output in &decisions[0].outputs {
            let copy = output.to_record(&record.view());
            assert_eq!(has_marker(&copy), output.route.name == "all", "seed {seed}: {copy:?}");
            assert_eq!(Event::read(&copy.view()).unwrap().identity(), ["e", "/s", "paid"], "seed {seed}");
            copies += usize::from(output.route.is_closed());
        }
        if let Some(finding) = &decisions[0].finding {
            let logged = fit_for_logs(&policy, finding).to_string();
            assert!(!logged.contains(MARKER), "seed {seed}: {logged}");
            causes += 1;
        }
    }
    assert!(copies > 700 && causes > 100, "{copies} copies and {causes} causes");
}
