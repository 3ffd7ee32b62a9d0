//! Keeps a trigger's secrets out of logs and dead letters, where its target repeats a request in its answer.

use url::Url;

use crate::config::{Config, Headers, Secret, TriggerConfig};

/// Shorter texts are no secrets, and would blot out common words.
const SHORTEST: usize = 6;
/// A short path, such as `/events`, is worth reading in an answer.
const SHORTEST_PATH: usize = 16;

/// The longest first.
pub struct Secrets(Vec<Secret>);

impl Secrets {
    pub fn of(trigger: &TriggerConfig, config: &Config) -> Self {
        let mut texts = Vec::new();
        let mut add = |url: &str, values: &Headers| texts.extend(sent_with(url, values));
        trigger.webhook.iter().for_each(|webhook| add(&webhook.url, &webhook.headers));
        trigger.temporal.iter().for_each(|temporal| add(&temporal.url, &temporal.headers));
        for provider in config.providers.iter().filter(|_| trigger.capability.is_some()) {
            provider.mcp.iter().for_each(|mcp| add(mcp.url.as_deref().unwrap_or_default(), &mcp.headers));
            provider.mcp.iter().for_each(|mcp| add("", &mcp.env));
            provider.a2a.iter().for_each(|agent| add(&agent.url, &agent.headers));
            provider.openapi.iter().for_each(|service| add(&service.url, &service.headers));
        }
        texts.retain(|text| text.len() >= SHORTEST);
        Self::of_texts(texts)
    }

    pub fn of_texts(mut texts: Vec<String>) -> Self {
        texts.sort_by(|a, b| b.len().cmp(&a.len()).then_with(|| a.cmp(b)));
        texts.dedup();
        Self(texts.iter().map(|text| text.as_str().into()).collect())
    }

    pub fn mask(&self, message: &mut String) {
        for secret in self.0.iter().map(Secret::expose) {
            *message = message.replace(secret, "***");
            // An excerpt may end in the middle of one.
            let Some(cut) = message.strip_suffix('…') else { continue };
            if let Some(kept) = (3..secret.len()).rev().find_map(|length| cut.strip_suffix(secret.get(..length)?)) {
                *message = format!("{kept}***…");
            }
        }
    }
}

fn sent_with(url: &str, headers: &Headers) -> Vec<String> {
    // Of `Bearer TOKEN`, also the token alone.
    let values = headers.values().map(Secret::expose).flat_map(|value| [Some(value), value.rsplit(' ').next()]);
    let mut texts: Vec<_> = values.flatten().map(str::to_owned).collect();
    if let Ok(url) = Url::parse(url) {
        let path = Some(url.path()).filter(|path| path.len() >= SHORTEST_PATH);
        texts.extend([url.password(), url.query(), path].into_iter().flatten().map(str::to_owned));
        texts.extend(url.query_pairs().map(|(_, value)| value.into_owned()));
    }
    texts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_where_an_excerpt_cuts_it_too() {
        let mut message = "hunter22 was sent, and again hunt…".to_owned();
        Secrets(vec!["hunter22".into()]).mask(&mut message);
        assert_eq!(message, "*** was sent, and again ***…");
    }
}
