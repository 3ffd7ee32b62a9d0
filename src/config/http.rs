//! The HTTP listener.

use std::{
    borrow::Cow,
    fmt,
    net::{Ipv4Addr, SocketAddr},
    str::FromStr,
    time::Duration,
};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de};

use super::{Problem, Secret, Span, Tokens};
use crate::ids::{Invalid, invalid};

/// The listener, or none under `http: false`.
#[derive(Clone, Debug, PartialEq)]
pub struct HttpSetting(pub Option<HttpConfig>);

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
#[schemars(!default)]
pub struct HttpConfig {
    /// The address and port to serve on (default `127.0.0.1:8480`). Any address but loopback needs `token`.
    #[schemars(with = "Option<String>")]
    pub listen: Listen,
    /// The bearer token that everything under `/v1` asks for, or a list of tokens with roles. Probes, metrics and
    /// ingress paths ask for none.
    #[serde(rename = "token")]
    pub tokens: Option<Tokens>,
    /// The one of `tokens` that a command sends to a running instance.
    #[serde(skip)]
    pub token: Option<Secret>,
    /// More names under which a listener on loopback may be asked, such as that of a reverse proxy. Other names are
    /// refused, so that no web page can reach it through a name that it points at this machine.
    #[schemars(with = "Option<Vec<String>>")]
    pub hosts: Vec<String>,
    /// How long a client may take to send a request's headers, and again its body (default 30s). An idle connection
    /// is closed after as long, so keep it above the idle time of a load balancer in front.
    #[schemars(with = "Option<String>")]
    pub timeout: Span,
}

impl Default for HttpSetting {
    fn default() -> Self {
        Self(Some(HttpConfig::default()))
    }
}

impl Default for HttpConfig {
    fn default() -> Self {
        Self {
            listen: Listen((Ipv4Addr::LOCALHOST, 8480).into()),
            tokens: None,
            token: None,
            hosts: Vec::new(),
            timeout: Span(Duration::from_secs(30)),
        }
    }
}

impl HttpConfig {
    pub fn is_loopback(&self) -> bool {
        self.listen.0.ip().to_canonical().is_loopback()
    }

    /// Why it may not start.
    pub fn problems(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        let mut refuse = |at: &str, message: String| problems.push(Problem { at: format!("/http/{at}"), message });
        match &self.tokens {
            None if !self.is_loopback() => {
                let address = self.listen.0;
                refuse(
                    "listen",
                    format!("other machines can reach {address}: set `http.token`, or listen on 127.0.0.1"),
                );
            }
            None => {}
            Some(tokens) => tokens.check(&mut refuse),
        }
        for (index, host) in self.hosts.iter().enumerate() {
            if url::Host::parse(host).is_err() {
                refuse(&format!("hosts/{index}"), "write a host's name alone, with no scheme, port or path".into());
            }
        }
        if !(Duration::from_millis(100)..=Duration::from_secs(3600)).contains(&self.timeout.0) {
            refuse("timeout", "the time-out lies between 100ms and 1h".into());
        }
        problems
    }
}

/// An IP address and a port. Of names, only `localhost` is taken: any other could turn out not to be loopback.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Listen(pub SocketAddr);

impl FromStr for Listen {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let numeric = text.strip_prefix("localhost:").map_or(text.to_owned(), |port| format!("127.0.0.1:{port}"));
        let hint = "write an IP address and a port, such as 127.0.0.1:8480, 0.0.0.0:8480 or [::1]:8480";
        numeric.parse().map(Self).map_err(|_| invalid!("{text:?} is nothing to listen on: {hint}"))
    }
}

impl TryFrom<String> for Listen {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
    }
}

// Not derived: an untagged enum would hide which key is wrong.
impl<'de> Deserialize<'de> for HttpSetting {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = HttpSetting;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("`false`, or keys such as `listen` and `token`")
            }

            fn visit_bool<E>(self, serve: bool) -> Result<HttpSetting, E> {
                Ok(HttpSetting(serve.then(HttpConfig::default)))
            }

            /// What a variable expands to.
            fn visit_str<E: de::Error>(self, text: &str) -> Result<HttpSetting, E> {
                self.visit_bool(text.parse().map_err(|_| E::invalid_type(de::Unexpected::Other("text"), &Self))?)
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<HttpSetting, A::Error> {
                let mut http = HttpConfig::deserialize(de::value::MapAccessDeserializer::new(map))?;
                http.token = http.tokens.as_ref().and_then(Tokens::widest).cloned();
                Ok(HttpSetting(Some(http)))
            }
        }

        deserializer.deserialize_any(Visitor)
    }
}

impl JsonSchema for HttpSetting {
    fn schema_name() -> Cow<'static, str> {
        "HttpSetting".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [{"type": "boolean"}, generator.subschema_for::<HttpConfig>()]})
    }
}

pub(super) fn check(setting: &HttpSetting, has_ingress: bool) -> Vec<Problem> {
    match &setting.0 {
        Some(http) => http.problems(),
        None if !has_ingress => Vec::new(),
        None => {
            vec![Problem { at: "/http".into(), message: "`ingress` needs the listener that this turns off".into() }]
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn refused_at(setting: Value) -> Vec<String> {
        let http = HttpSetting::deserialize(setting).unwrap().0.unwrap();
        http.problems().into_iter().map(|problem| problem.at).collect()
    }

    #[test]
    fn only_loopback_goes_without_a_token() {
        for listen in ["127.0.0.1:1", "127.9.9.9:1", "[::1]:1", "localhost:1"] {
            assert!(refused_at(json!({"listen": listen})).is_empty(), "{listen}");
        }
        for listen in ["0.0.0.0:1", "[::]:1", "192.0.2.1:1"] {
            assert_eq!(refused_at(json!({"listen": listen})), ["/http/listen"]);
            assert_eq!(refused_at(json!({"listen": listen, "token": ""})), ["/http/token/0/token"]);
            assert!(refused_at(json!({"listen": listen, "token": "t"})).is_empty());
        }
    }

    #[test]
    fn false_serves_nothing_and_a_wrong_key_is_named() {
        assert_eq!(HttpSetting::deserialize(json!(false)).unwrap(), HttpSetting(None));
        assert!(HttpSetting::deserialize(json!({"lisen": "x"})).unwrap_err().to_string().contains("`lisen`"));
    }
}
