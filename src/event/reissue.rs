//! A routed copy on its way out again, under another `id`.

use std::borrow::Cow;

use super::{
    Added, Event, Message, Mode,
    binary::attribute_name,
    structured,
    write::{push_added, push_member},
};
use crate::record::Header;

/// A signature over the old attributes, which the new `id` would break.
const SIGNATURE: &str = "dssematerial";

impl Event<'_> {
    /// The copy with this `id`, and with `added` beside the attributes that routing has added. Every other byte stays.
    pub fn reissued(&self, id: &str, added: &[Added<'_>]) -> Message<'static> {
        let is_renamed = id != self.id();
        let adds_members = self.member("semanticmapping").is_some();
        let mut headers = Vec::with_capacity(self.record.headers.len() + added.len());
        for header in self.record.headers {
            let names =
                |name: &str| attribute_name(&header.name).is_some_and(|own| own.eq_ignore_ascii_case(name.as_bytes()));
            match is_renamed {
                true if names("id") => headers.push(Header { value: Some(id.as_bytes().into()), ..header.borrowed() }),
                true if names(SIGNATURE) => {}
                _ => headers.push(header.borrowed()),
            }
        }
        headers.extend(added.iter().filter(|_| !adds_members).map(|(name, text)| Header::text(name, &**text)));
        let value = match (self.mode, self.body()) {
            (Mode::Structured, Some(body)) => {
                let drops = |name: &str| is_renamed && (name == "id" || name == SIGNATURE);
                Some(self.in_its_frame(structured::splice(body, &self.attributes, drops, id.len(), |json| {
                    if is_renamed {
                        push_member(json, "id", id);
                    }
                    push_added(json, if adds_members { added } else { &[] });
                })))
            }
            (_, value) => value.map(<[u8]>::to_vec),
        };
        let headers = headers.into_iter().map(Header::into_owned).collect();
        Message { value: value.map(Cow::Owned), keeps_headers: false, headers }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::OwnedRecord;

    fn reissued(headers: &[(&'static str, &'static str)], value: &[u8]) -> (String, Vec<u8>) {
        let headers = headers.iter().map(|(name, text)| Header::text(name, *text)).collect();
        let copy = OwnedRecord { value: Some(value.to_vec()), headers, ..OwnedRecord::default() };
        let added = [("ce_semanticcorrects", "in/0/1".into())];
        let Message { value, headers, .. } = Event::read(&copy.view()).unwrap().reissued("new", &added);
        let again = OwnedRecord { value: value.map(Cow::into_owned), headers, ..OwnedRecord::default() };
        let event = Event::read(&again.view()).unwrap();
        assert_eq!((event.id(), event.attribute("semanticcorrects")), ("new", Some("in/0/1")));
        assert_eq!(event.attribute(SIGNATURE), None);
        let names: Vec<_> = again.headers.iter().map(|header| String::from_utf8_lossy(&header.name)).collect();
        (names.join(" "), again.value.clone().unwrap())
    }

    #[test]
    fn the_id_changes_wherever_it_stands_and_the_rest_keeps_its_bytes() {
        let binary = [("ce_specversion", "1.0"), ("ce-id", "old"), ("ce_source", "/s"), ("ce_type", "t")];
        let (names, value) = reissued(&[&binary[..], &[("ce_dssematerial", "x")]].concat(), b"\xff");
        assert_eq!((&*names, &*value), ("ce_specversion ce-id ce_source ce_type ce_semanticcorrects", &b"\xff"[..]));

        let body = r#"{"id":"old","specversion":"1.0","source":"/s","type":"t","data":1.10,"semanticmapping":"a#m"}"#;
        let (_, value) =
            reissued(&[("content-type", "application/cloudevents+json"), ("ce_id", "old")], body.as_bytes());
        let rest = r#"{"specversion":"1.0","source":"/s","type":"t","data":1.10"#;
        assert_eq!(
            value,
            format!(r#"{rest},"semanticmapping":"a#m","id":"new","semanticcorrects":"in/0/1"}}"#).as_bytes()
        );

        // A framed event whose schema has no room for another member.
        let framed = [&b"\0\0\0\0\x07"[..], body.replace(r#","semanticmapping":"a#m""#, "").as_bytes()].concat();
        let (names, value) = reissued(&[("ce_semanticmapping", "a#m")], &framed);
        assert_eq!(names, "ce_semanticmapping ce_semanticcorrects");
        assert_eq!(value, format!("\0\0\0\0\x07{rest},\"id\":\"new\"}}").as_bytes());
    }
}
