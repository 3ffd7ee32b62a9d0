//! The names of records and messages, which come from concepts' ids and properties' names.

use crate::ids::{Invalid, excerpt, invalid};

/// Whether Avro and Protobuf take it as a name.
pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// `urn:example:concept:event/order-placed` gives `example.concept.event.OrderPlaced`. A URL's host is turned around.
pub fn full_name(concept: &str) -> Result<String, Invalid> {
    let rest = concept.split_once(':').map_or(concept, |(_, rest)| rest);
    let (host, path) = rest.strip_prefix("//").map_or(("", rest), |url| url.split_once('/').unwrap_or((url, "")));
    let parts = host.rsplit('.').chain(path.split([':', '/', '#'])).filter(|part| words(part).next().is_some());
    let mut parts: Vec<_> = parts.collect();
    let name = parts.pop().filter(|_| concept.is_ascii()).map(type_name);
    let name = name.ok_or_else(|| invalid!("no type's name can be made of the id {}", excerpt(concept)))?;
    let package = |part: &&str| with_letter_first('v', words(part).collect::<Vec<_>>().join("_").to_ascii_lowercase());
    Ok(parts.iter().map(package).chain([name]).collect::<Vec<_>>().join("."))
}

/// `order-placed` and `order_placed` give `OrderPlaced`.
pub(super) fn type_name(text: &str) -> String {
    let capitalized = |word: &str| word[..1].to_ascii_uppercase() + &word[1..];
    with_letter_first('V', words(text).map(capitalized).collect())
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty())
}

fn with_letter_first(letter: char, name: String) -> String {
    if name.starts_with(|first: char| first.is_ascii_alphabetic()) { name } else { format!("{letter}{name}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_id_gives_a_name_that_both_formats_take() {
        for (id, name) in [
            ("urn:example:concept:event/order-placed", "example.concept.event.OrderPlaced"),
            ("https://schemas.example.com/events/order-placed/2", "com.example.schemas.events.order_placed.V2"),
            ("http://example.com:8080/ns#orderPlaced", "com_8080.example.ns.OrderPlaced"),
            ("tag:example.com,2024:Order.placed/", "example_com_2024.OrderPlaced"),
            ("urn:x:2024:a", "x.v2024.A"),
            ("urn:placed", "Placed"),
        ] {
            assert_eq!(full_name(id).unwrap(), name);
        }
        assert!(full_name("urn:--").is_err() && full_name("urn:x:größe").is_err());
    }
}
