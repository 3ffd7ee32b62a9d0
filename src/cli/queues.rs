//! What `quarantine list`, `show` and `discard` say of inputs with an `order`.

use std::sync::Arc;

use super::{Global, held::age, say};
use crate::{
    backlog::Reading,
    config::Config,
    holding::{BlockedKey, Blocks, Holding, KeyName, Queues, Redecider},
    ids::excerpt,
    policy::Policy,
    schema::{NoSchemas, SchemaSource},
    store::InForce,
    topics::Topics,
};

/// The longest so many queues are listed.
const MAX_QUEUES: usize = 20;

/// What it takes to tell a held event's key.
pub struct KeyReader {
    policy: KeyPolicy,
    schemas: Box<dyn SchemaSource>,
}

enum KeyPolicy {
    Verified(Arc<InForce>),
    /// Inputs and routes alone.
    OfConfig(Box<Policy>),
}

impl KeyReader {
    /// Only a `by` needs a snapshot, and the quarantine can be listed even then while none verifies.
    pub fn new(config: &Config, global: &Global) -> anyhow::Result<Self> {
        if config.inputs.iter().any(|input| input.order.binding().is_some()) {
            match global.context_of(config.clone()) {
                Ok(context) => {
                    let schemas = Box::new(Redecider::new(&context.schemas()));
                    return Ok(Self { policy: KeyPolicy::Verified(context.live.load_full()), schemas });
                }
                Err(error) => tracing::warn!(
                    "{error:#}. So a key that needs a wrapper or a schema is not shown, and an event that was held \
                     before its input had this `by` may be put in the wrong queue"
                ),
            }
        }
        let policy = KeyPolicy::OfConfig(Box::new(policy_of_config(config)?));
        Ok(Self { policy, schemas: Box::new(NoSchemas) })
    }

    pub fn reading<'a>(&'a self, topics: &'a Topics) -> Reading<'a> {
        let policy = match &self.policy {
            KeyPolicy::Verified(in_force) => &in_force.policy,
            KeyPolicy::OfConfig(policy) => &**policy,
        };
        Reading { owner: topics.owner(), policy, schemas: &*self.schemas }
    }
}

/// Inputs, routes and registries alone, which need no snapshot.
pub fn policy_of_config(config: &Config) -> anyhow::Result<Policy> {
    let mut settings = config.settings();
    settings.inputs.iter_mut().for_each(|input| input.wrap = None);
    Ok(Policy::compile(Vec::new(), settings)?)
}

/// The table of blocked keys, if there are any.
pub fn print_blocked(holding: &mut Holding, queues: &Queues, reading: Reading<'_>) -> anyhow::Result<()> {
    let all = queues.longest();
    if all.is_empty() {
        return Ok(());
    }
    let (longest, rest) = all.split_at(all.len().min(MAX_QUEUES));
    let cells = |BlockedKey { name, first, draining, followers, since }| {
        let text = |text: Option<String>| text.map_or_else(|| "-".to_owned(), |text| excerpt(&text).into_owned());
        let [origin, reason, event_type, id] = match draining {
            true => [Some("(has left)".to_owned()), Some(format!("draining from {}", first.origin)), None, None],
            false => [Some(first.origin), Some(first.reason), first.event_type, first.id],
        }
        .map(text);
        [followers.to_string(), age(since), origin, reason, event_type, id, key_text(&name)]
    };
    let mut rows = vec![["WAITING", "FOR", "FIRST EVENT", "REASON", "TYPE", "ID", "KEY"].map(str::to_owned)];
    rows.extend(BlockedKey::read(holding, longest, reading)?.into_iter().map(cells));
    let [a, b, c, d] =
        [2, 3, 4, 5].map(|column| rows.iter().map(|row| row[column].chars().count()).fold(0, usize::max));
    say!("\n{} blocked {}:", all.len(), if all.len() == 1 { "key" } else { "keys, the longest queue first" })?;
    for [count, age, origin, reason, event_type, id, key] in rows {
        say!("{count:>9}  {age:>6}  {origin:a$}  {reason:b$}  {event_type:c$}  {id:d$}  {key}")?;
    }
    if !rest.is_empty() {
        let followers: u64 = rest.iter().map(|queue| u64::from(queue.followers)).sum();
        say!("{followers:>9}  in {} more queues, none longer than these: an ID or --json finds them", rest.len())?;
    }
    Ok(())
}

pub fn followers_text(count: usize) -> String {
    format!("{count} {}", if count == 1 { "follower" } else { "followers" })
}

pub fn key_text(KeyName { key, blocks }: &KeyName) -> String {
    match (blocks, key) {
        (Blocks::Key, Some(key)) => key.clone(),
        (Blocks::Key, None) => "(unknown)".to_owned(),
        (_, Some(key)) => format!("(unreadable: it blocks the Kafka key {key})"),
        (_, None) => "(unreadable: it blocks its partition)".to_owned(),
    }
}
