//! What prefixes, and the names written with them, have to meet.

use crate::ids::{Invalid, Prefixes, excerpt, invalid};

/// The prefixes that cannot work, and why.
pub fn prefix_faults(prefixes: &Prefixes) -> Vec<(&str, String)> {
    let fault = |name: &str, start: &str| {
        if name.is_empty() || name.contains(|c: char| !c.is_alphanumeric() && !"._-".contains(c)) {
            Some("a prefix is made of letters, digits, `.`, `_` and `-`, with no colon".to_owned())
        } else if Prefixes::default().expand(&format!("{name}:x")).is_ok() {
            Some(format!("`{name}` is a URI scheme: give the prefix another name"))
        } else {
            (!is_uri(start)).then(|| "a prefix stands for the start of a urn:, http:, https: or tag: URI".to_owned())
        }
    };
    prefixes.0.iter().filter_map(|(name, start)| Some((name.as_str(), fault(name, start)?))).collect()
}

fn is_uri(text: &str) -> bool {
    !text.contains('*') && Prefixes::default().expand(text).is_ok()
}

/// The full form of a concept, or of a pattern over concepts.
pub fn expand_pattern(prefixes: &Prefixes, written: &str) -> Result<String, Invalid> {
    if written.strip_suffix('*').unwrap_or(written).contains('*') {
        return Err("only a final `*` matches any rest: list the concepts instead".into());
    }
    if written.len() > MAX_ID_BYTES {
        return Err(invalid!("an id is at most {MAX_ID_BYTES} bytes long"));
    }
    prefixes.expand(written)
}

/// The full form of one concept.
pub fn expand_concept(prefixes: &Prefixes, written: &str) -> Result<String, Invalid> {
    if written.contains('*') {
        return Err(invalid!("`{}` is a pattern: name one concept here", excerpt(written)));
    }
    expand_pattern(prefixes, written)
}

/// Ids travel in the headers of every routed event.
pub const MAX_ID_BYTES: usize = 1024;
