//! The messages of an AsyncAPI document, and the topics that tell them apart.

use std::collections::HashMap;

use serde_json::Value;

use super::{Documents, Notes, asyncapi_traits::Merged, last_part, references::follow};

pub(super) struct Message<'d> {
    pub name: String,
    pub merged: Merged<'d>,
    /// Empty unless each of its channels has a fixed address that carries nothing else.
    pub own_topics: Vec<&'d str>,
}

/// Each message once, however many channels refer to it.
pub(super) fn messages<'d>(documents: &'d Documents, is_version_2: bool, notes: &mut Notes) -> Vec<Message<'d>> {
    let (mut messages, mut places) = (Vec::new(), HashMap::new());
    let mut add = |key: &str, reference: &'d Value, notes: &mut Notes| {
        let written = Some(follow(documents, reference, notes)).filter(|written| written.is_object())?;
        Some(*places.entry(std::ptr::from_ref(written)).or_insert_with(|| {
            let merged = Merged::message(documents, written, is_version_2, notes);
            let stated = merged.member("name", notes).top().as_str();
            let name = stated.or(reference["$ref"].as_str().and_then(name_in)).unwrap_or(key).to_owned();
            messages.push(Message { name, merged, own_topics: Vec::new() });
            messages.len() - 1
        }))
    };
    // A topic is None if it has no fixed address, and a message is None if it is unknown.
    let mut carried: Vec<(Option<&str>, Option<usize>)> = Vec::new();
    for (key, channel) in entries(&documents.root()["channels"]) {
        let channel = follow(documents, channel, notes);
        let address = if is_version_2 { Some(key) } else { channel["address"].as_str() };
        let kafka = follow(documents, &follow(documents, &channel["bindings"], notes)["kafka"], notes);
        let topic = kafka["topic"].as_str().or(address).filter(|topic| !topic.contains(['{', '*']));
        let listed = listed_on(documents, key, channel, notes);
        carried.extend(listed.is_empty().then_some((topic, None)));
        carried.extend(listed.into_iter().map(|(key, message)| (topic, add(key, message, notes))));
    }
    for (key, message) in entries(&documents.root()["components"]["messages"]) {
        add(key, message, notes);
    }
    give_own_topics(&mut messages, &carried);
    messages
}

/// Several channels may have one address, so a topic's messages are counted over all of them.
fn give_own_topics<'d>(messages: &mut [Message<'d>], carried: &[(Option<&'d str>, Option<usize>)]) {
    let mut owners = HashMap::new();
    for (topic, place) in carried {
        let owner = owners.entry(*topic).or_insert(topic.and(*place));
        *owner = owner.filter(|_| owner == place);
    }
    let mut shares_a_topic = vec![false; messages.len()];
    for (topic, place) in carried {
        place.iter().for_each(|place| shares_a_topic[*place] |= owners[topic].is_none());
    }
    for (topic, _) in carried {
        if let Some(place) = owners.remove(topic).flatten().filter(|place| !shares_a_topic[*place]) {
            messages[place].own_topics.extend(topic);
        }
    }
}

/// A channel's messages, each with the key that names it if nothing else does.
fn listed_on<'d>(
    documents: &'d Documents,
    key: &'d str,
    channel: &'d Value,
    notes: &mut Notes,
) -> Vec<(&'d str, &'d Value)> {
    let mut listed: Vec<_> = entries(&channel["messages"]).collect();
    for message in
        ["publish", "subscribe"].map(|verb| &channel[verb]["message"]).into_iter().filter(|one| !one.is_null())
    {
        let alternatives = follow(documents, message, notes)["oneOf"].as_array();
        for one in alternatives.map_or(std::slice::from_ref(message), Vec::as_slice) {
            // Version 2 gives a message no key, so its file's name is better than its channel's.
            let file =
                one["$ref"].as_str().map(last_part).map(|name| name.rsplit_once('.').map_or(name, |(stem, _)| stem));
            listed.push((file.unwrap_or(key), one));
        }
    }
    listed.dedup_by_key(|(_, message)| *message);
    listed
}

/// The last name of a reference's pointer. A whole file has none.
fn name_in(reference: &str) -> Option<&str> {
    reference.split_once('#').map(|(_, pointer)| pointer).filter(|pointer| pointer.len() > 1).map(last_part)
}

fn entries(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    object.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}
