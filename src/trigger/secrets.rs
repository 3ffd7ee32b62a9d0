//! Keeps a trigger's secrets out of logs and dead letters, where its target repeats a request in its answer.

use url::Url;

use crate::{
    config::{Auth, Config, Headers, Secret, TriggerConfig},
    http_client::tokens_in_use,
    ids::printable,
    schema::without_escapes,
};

/// Shorter texts are no secrets, and would blot out common words.
const SHORTEST: usize = 6;
/// A short path, such as `/events`, is worth reading in an answer.
const SHORTEST_PATH: usize = 16;
/// Of JSON that is quoted in JSON, or in a URL.
const MAX_LAYERS: usize = 4;

/// The longest first.
pub struct Secrets(Vec<Secret>);

impl Secrets {
    pub fn of(trigger: &TriggerConfig, config: &Config) -> Self {
        let mut texts = Vec::new();
        let mut add = |url: &str, auth: &Auth, values: &Headers| texts.extend(sent_with(url, auth, values));
        trigger.webhook.iter().for_each(|webhook| add(&webhook.url, &webhook.auth, &webhook.headers));
        trigger.temporal.iter().for_each(|temporal| add(&temporal.url, &temporal.auth, &temporal.headers));
        for provider in config.providers.iter().filter(|_| trigger.capability.is_some()) {
            provider.mcp.iter().for_each(|mcp| add(mcp.url.as_deref().unwrap_or_default(), &mcp.auth, &mcp.headers));
            provider.mcp.iter().for_each(|mcp| add("", &mcp.auth, &mcp.env));
            provider.a2a.iter().for_each(|agent| add(&agent.url, &agent.auth, &agent.headers));
            provider.openapi.iter().for_each(|service| add(&service.url, &service.auth, &service.headers));
        }
        texts.retain(|text| text.len() >= SHORTEST);
        Self::of_texts(texts)
    }

    /// Those of this moment.
    pub fn oauth_tokens() -> Self {
        Self(tokens_in_use().into_iter().filter(|token| token.expose().len() >= SHORTEST).collect())
    }

    pub fn of_texts(mut texts: Vec<String>) -> Self {
        texts.sort_by(|a, b| b.len().cmp(&a.len()).then_with(|| a.cmp(b)));
        texts.dedup();
        Self(texts.iter().map(|text| text.as_str().into()).collect())
    }

    /// A message that has a secret under JSON escapes or percent-encoding loses that encoding.
    pub fn mask(&self, message: &mut String) {
        for secret in self.0.iter().map(Secret::expose) {
            let mut text = message.clone();
            for _ in 0..=MAX_LAYERS {
                let masked = without(secret, &text);
                if masked != text {
                    *message = printable(&masked).into_owned();
                }
                let Some(inner) = without_escapes(masked.as_bytes()) else { break };
                text = String::from_utf8_lossy(&inner).into_owned();
            }
        }
    }
}

fn without(secret: &str, text: &str) -> String {
    let masked = text.replace(secret, "***");
    // An excerpt may end in the middle of a secret.
    let Some(cut) = masked.strip_suffix('…') else { return masked };
    let kept = |cut| (3..secret.len()).rev().find_map(|length| str::strip_suffix(cut, secret.get(..length)?));
    kept(cut).or_else(|| kept(without_half_an_escape(cut))).map_or_else(|| masked.clone(), |kept| format!("{kept}***…"))
}

/// Without what a cut has left of its last letter, as in `\u00`, `\ud83d\u` or `%C`.
fn without_half_an_escape(mut text: &str) -> &str {
    while let Some(start) = text.trim_end_matches(|c: char| c.is_ascii_hexdigit() || c == 'u').strip_suffix(['\\', '%'])
    {
        text = start;
    }
    text.trim_end_matches(char::REPLACEMENT_CHARACTER)
}

fn sent_with(url: &str, auth: &Auth, headers: &Headers) -> Vec<String> {
    let authorization = auth.fixed_header();
    let values = headers.values().chain(&auth.password).map(Secret::expose).chain(authorization.as_deref());
    // Of `Bearer TOKEN`, also the token alone.
    let values = values.flat_map(|value| [Some(value), value.rsplit(' ').next()]);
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

    #[test]
    fn a_secret_is_masked_under_any_escapes_and_other_messages_keep_theirs() {
        let secrets = Secrets::of_texts(vec!["José \"M\"/😀".into(), "李小龍".into(), "Jos".into()]);
        for (answer, wanted) in [
            (r#"{"a": "Jos\u00e9 \"M\"/\ud83d\ude00", "b": "\u001b"}"#, r#"{"a": "***", "b": "\u{1b}"}"#),
            (r#"Jos\u00E9 \u0022M\u0022\/😀"#, "***"),
            (r#""{\"a\": \"\\u674e\\u5c0f\\u9f8d\"}""#, r#""{"a": "***"}""#),
            (r#"\u674e\u5c0f\u9f8d at /who?name=%E6%9D%8E%E5%B0%8F%E9%BE%8D"#, "*** at /who?name=***"),
            (r#"no Jos\u00…"#, "no ***…"),
            (r#"no Jos\u00e9 \"M\"/\ud83d\u…"#, "no ***…"),
            ("no %E6%9D%8E%E5%B0%8F%E9%B…", "no ***…"),
            (r#"{"a": "caf\u00e9 100%25"}"#, r#"{"a": "caf\u00e9 100%25"}"#),
        ] {
            let mut message = answer.to_owned();
            secrets.mask(&mut message);
            assert_eq!(message, wanted, "{answer}");
        }
    }
}
