//! What a route or a trigger has to meet to lie within its team's bounds, as far as that needs no catalog.

use url::Url;

use super::{Bounds, ProviderConfig, Tls, TriggerConfig, problem::Problems};
use crate::{
    event::{attribute_name, unlistable_attribute},
    expr::{Binding, Field},
    ids::{Pattern, excerpt},
    policy::{OutputPayload, PersonalLevel, Route},
};

impl Bounds {
    /// The route's prefixes are expanded.
    pub(super) fn check_route(&self, route: &Route, problems: &mut Problems<'_>) {
        for (position, concept) in route.concept.as_slice().iter().enumerate() {
            // As text, a pattern starts with another's fixed part exactly if it matches nothing that the other does not.
            self.check_within("concepts", self.concepts.as_deref(), concept.as_str())
                .inspect(|message| problems.add(&format!("concept/{position}"), message));
        }
        let check_topic = |topic: &str| self.check_within("topics", self.topics.as_deref(), topic);
        check_topic(&route.topic).inspect(|message| problems.add("topic", message));
        // The default name follows from the route's topic, as a subject's does.
        let is_default = |topic: &&String| topic.strip_suffix(".retractions") == Some(&route.topic);
        if let Some(topic) = route.retractions.as_ref().filter(|topic| !is_default(topic)) {
            check_topic(topic).inspect(|message| problems.add("retractions", message));
        }
        if let Some(subject) = &route.subject
            && subject.rsplit_once('-').is_none_or(|(topic, _)| check_topic(topic).is_some())
        {
            check_topic(subject).inspect(|message| problems.add("subject", format!("the subject {message}")));
        }
        self.check_personal(route, problems);
        self.check_kept("headers", self.headers.as_deref(), route.headers.as_deref(), route, problems);
        self.check_kept("attributes", self.attributes.as_deref(), route.attributes.as_deref(), route, problems);
        // A key would carry such a value out, and a condition tell of it. `Policy::leaks` covers the other teams.
        let keys = route.key.iter().flat_map(Binding::fields).map(|field| ("key", field));
        let read = keys.chain(route.filter.fields().map(|field| ("where", field.clone())));
        for (key, field) in read.filter(|_| self.personal == PersonalLevel::Keep) {
            let check_attribute = |name: &str| {
                let is_extension = name != "subject" && unlistable_attribute(name).is_none();
                self.check_within("attributes", self.attributes.as_deref().filter(|_| is_extension), name)
            };
            let outside = match &field {
                Field::Header(name) => match attribute_name(name.as_bytes()) {
                    Some(attribute) => check_attribute(&String::from_utf8_lossy(attribute)),
                    None => self.check_within("headers", self.headers.as_deref(), name),
                },
                Field::Attribute(name) => check_attribute(name),
                _ => None,
            };
            outside.inspect(|message| problems.add(key, message));
        }
    }

    /// For `headers` and `attributes` alike.
    fn check_kept(
        &self,
        key: &str,
        bound: Option<&[Pattern]>,
        listed: Option<&[String]>,
        route: &Route,
        problems: &mut Problems<'_>,
    ) {
        let bound = bound.or((self.personal < PersonalLevel::Keep).then_some(&[]));
        if bound.is_some() && listed.is_none() && self.personal == PersonalLevel::Keep && !route.is_closed() {
            problems
                .add("name", format!("the team `{}` may not keep all {key}: list some, or say `{key}: []`", self.team));
        }
        for (position, name) in listed.into_iter().flatten().enumerate() {
            self.check_within(key, bound, &name.to_ascii_lowercase())
                .inspect(|message| problems.add(&format!("{key}/{position}"), message));
        }
    }

    fn check_personal(&self, route: &Route, problems: &mut Problems<'_>) {
        let choices = match self.personal {
            PersonalLevel::Keep => return,
            PersonalLevel::Hash => "`personal: omit` or `personal: {hash: SECRET}`",
            PersonalLevel::Omit => "`personal: omit`",
        };
        let key = match route.payload {
            OutputPayload::Normalized if route.personal.level() <= self.personal => return,
            OutputPayload::Normalized => "personal",
            _ => "payload",
        };
        let team = &self.team;
        problems
            .add(key, format!("the team `{team}` may not keep personal data: say `payload: normalized` and {choices}"));
    }

    /// Also narrows a capability that names no `providers` to the team's.
    pub(super) fn check_trigger(
        &self,
        trigger: &mut TriggerConfig,
        providers: &[ProviderConfig],
        problems: &mut Problems<'_>,
    ) {
        let webhook = trigger.webhook.iter().map(|one| ("webhook", &one.url, &one.auth, &one.headers, &one.tls));
        let temporal = trigger.temporal.iter().map(|one| ("temporal", &one.url, &one.auth, &one.headers, &one.tls));
        for (key, url, auth, headers, tls) in webhook.chain(temporal) {
            self.check_server((&format!("{key}/url"), url), (&format!("{key}/tls"), tls), problems);
            if let Some(oauth) = &auth.oauth {
                let (url_key, tls_key) = (format!("{key}/auth/oauth/tokenUrl"), format!("{key}/auth/oauth/tls"));
                self.check_server((&url_key, &oauth.token_url), (&tls_key, &oauth.tls), problems);
            }
            if headers.keys().any(|name| name.eq_ignore_ascii_case("host")) {
                let message = "a file with bounds sets no `Host` header, by which a proxy would choose another host";
                problems.add(&format!("{key}/headers"), message);
            }
        }
        let Some(capability) = &mut trigger.capability else { return };
        for (position, name) in capability.providers.iter().flatten().enumerate() {
            self.check_within("providers", Some(&self.providers), name)
                .inspect(|message| problems.add(&format!("capability/providers/{position}"), message));
        }
        let allowed = providers.iter().map(|one| &one.name).filter(|name| Pattern::any_matches(&self.providers, name));
        if capability.providers.get_or_insert_with(|| allowed.cloned().collect()).is_empty() {
            problems.add("capability", format!("the team `{}` has no `providers` whose tools it may call", self.team));
        }
    }

    /// Each value comes with its key.
    fn check_server(&self, (url_key, url): (&str, &str), (tls_key, tls): (&str, &Tls), problems: &mut Problems<'_>) {
        // The client parses a URL as this does, and follows no redirect. One that does not parse is refused elsewhere.
        if let Some(url) = Url::parse(url).ok().filter(|url| !self.hosts.iter().any(|host| host.serves(url))) {
            let origin = url.origin().ascii_serialization();
            problems.add(url_key, format!("{origin} is not among the `hosts` of the team `{}`", self.team));
        }
        if tls.files().next().is_some() {
            problems.add(tls_key, "a file with bounds names no files: remove `tls`");
        }
    }

    /// Why `name` lies outside the bound, if there is a bound.
    pub(super) fn check_within(&self, key: &str, bound: Option<&[Pattern]>, name: &str) -> Option<String> {
        let bound = bound.filter(|bound| !Pattern::any_matches(bound, name))?;
        let listed = bound.iter().map(|pattern| format!("`{pattern}`")).collect::<Vec<_>>().join(", ");
        let listed = if bound.is_empty() { "none".into() } else { excerpt(&listed) };
        Some(format!("`{}` is not among the `{key}` of the team `{}`, which has {listed}", excerpt(name), self.team))
    }
}
