//! The keys that a held event blocks.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Held,
    filter::{Filter, cause_of, topic_of},
    withheld,
};
use crate::{
    holding::BlockedKey,
    http::api::{
        Answer, Call,
        page::{Cursor, Limit, Page},
        words::Words,
    },
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KeySelection {
    /// The input topic.
    topic: Option<String>,
    /// Words that all occur in the key, or in the first event's origin, reason, type or id. A viewer's search
    /// leaves the key out.
    q: Option<String>,
    #[serde(default)]
    limit: Limit,
    cursor: Option<Cursor>,
}

#[derive(Serialize, JsonSchema)]
pub struct KeyQueue {
    #[serde(flatten)]
    blocked: BlockedKey,
    /// The first event's, as the `cause` filter takes it.
    cause: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BlockedKeys {
    #[serde(flatten)]
    held: Held<KeyQueue>,
    /// How many there are in all, whatever the filter. Only the 5,000 with the longest queues are listed and searched.
    blocked_keys: usize,
}

pub fn blocked_keys(call: &Call, KeySelection { topic, q, limit, cursor }: KeySelection) -> Answer<BlockedKeys> {
    let (scanner, words) = (&call.server.quarantine, Words::of(q.as_deref()));
    let scan = scanner.scan(call, &Filter::default(), |_| true)?;
    // Before the search, or a viewer could test guesses at a key.
    let longest = scanner.longest_queues(call, &scan)?;
    let longest = Vec::from_iter(longest.iter().map(|one| withheld::blocked_key(call.caller.role, one)));
    let is_wanted = |BlockedKey { name, first, .. }: &BlockedKey| {
        let optional = [&name.key, &first.event_type, &first.id].into_iter().flatten();
        let texts = optional.chain([&first.origin, &first.reason]).map(String::as_str);
        topic.as_ref().is_none_or(|wanted| wanted == topic_of(first))
            && words.occur_in(|| Vec::from_iter(texts).join(" "))
    };
    let ranks = Vec::from_iter((0..longest.len()).map(|rank| format!("{rank:04}")));
    let found = ranks.iter().map(String::as_str).zip(longest.iter()).filter(|(_, one)| is_wanted(one));
    let page = Page::of(found, cursor, limit, |one| KeyQueue { cause: cause_of(&one.first), blocked: one.clone() });
    Ok(BlockedKeys { held: Held::new(call, page, &scan, scan.has_all_queues()), blocked_keys: scan.blocked_keys })
}
