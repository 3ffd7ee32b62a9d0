//! Keeps secrets out of the lines that an error shows.
//!
//! It goes by keys and not by types, since a faulty config has no types, and a mistyped key hides a secret just as well.

use std::ops::Range;

use crate::{
    catalog::{Node, Source},
    ids::closest,
};

const SECRET_KEYS: [&str; 8] = ["password", "secret", "token", "auth", "headers", "properties", "env", "command"];

pub fn mask_secrets(source: &mut Source, root: &Node) {
    let mut ranges = Vec::new();
    collect(source.text(), root, false, &mut ranges);
    if let Some(tokens) = root.get("http").and_then(|http| http.get("token")) {
        // `{TOKEN: viewer}` makes a key of a token.
        let keys = tokens.items().iter().chain([tokens]).flat_map(Node::entries).map(|(key, _)| key);
        let strays = keys.filter(|key| !matches!(key.text(), Some("token" | "role" | "name")));
        ranges.extend(strays.map(|key| key.place.start as usize..key.place.end as usize));
    }
    source.mask(ranges, b'*');
    // A comment may hold the secret that was in use before.
    let mut start = 0;
    let comments: Vec<_> = (source.text().split_inclusive('\n'))
        .filter_map(|line| {
            start += line.len();
            line.find(" #").map(|at| start - line.len() + at..start)
        })
        .collect();
    source.mask(comments, b' ');
}

fn is_secret(key: &str) -> bool {
    let key = key.to_lowercase();
    ["pass", "secret", "token", "credential", "apikey", "jaas"].iter().any(|part| key.contains(part))
        || key.len() < 16 && closest(&key, SECRET_KEYS).is_some()
}

fn collect(text: &str, node: &Node, secret: bool, ranges: &mut Vec<Range<usize>>) {
    let range = |node: &Node| node.place.start as usize..node.place.end as usize;
    for item in node.items() {
        collect(text, item, secret, ranges);
    }
    let mut follows_secret = secret;
    for (key, value) in node.entries() {
        let name = key.text().unwrap_or_default();
        // `{password:x}` and `{password: a,b}` make keys of secrets.
        if value.is_null() && (follows_secret || name.contains([':', '='])) {
            let shown = text.get(range(key)).and_then(|key| key.find([':', '='])).map_or(0, |at| at + 1);
            ranges.push(range(key).start + shown..range(key).end);
        }
        // A route's `properties` and `headers` list names. Under its `personal`, all but two words may be the secret.
        let is_names =
            matches!(name, "properties" | "headers") && !value.items().is_empty() && node.get("concept").is_some();
        let is_hash = name == "hash" || name == "personal" && !matches!(value.text(), Some("keep" | "omit" | "hash"));
        let hides = is_hash || is_secret(name) && !is_names;
        follows_secret |= hides;
        collect(text, value, secret || hides, ranges);
    }
    let Some(written) = node.text().and(text.get(range(node))) else { return };
    let bare = written.trim_matches(['"', '\'']);
    let name = bare.strip_prefix("${").map(|rest| rest.strip_prefix("file:").unwrap_or(rest));
    let is_variable = name.is_some_and(|name| name.find(['}', ':']).is_some_and(|end| &name[end..] == "}"));
    if secret && !is_variable {
        ranges.push(range(node));
    } else if let Some(scheme) = written.find("://") {
        // A webhook's path is often its secret.
        let start = range(node).start;
        let host = written.rfind('@').filter(|at| *at > scheme).unwrap_or(scheme + 3);
        let path = written[host..].find(['/', '?']).map_or(written.len(), |at| host + at + 1);
        let end = written.trim_end_matches(['"', '\'']).len();
        ranges.extend([start + scheme + 3..start + host, start + path.min(end)..start + end]);
    } else if let Some(query) = written.find('?').filter(|query| written[*query..].contains('=')) {
        // A URL that lacks its scheme.
        ranges.push(range(node).start + query + 1..range(node).start + written.trim_end_matches(['"', '\'']).len());
    }
}
