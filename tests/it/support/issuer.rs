//! An OAuth 2 token endpoint, after RFC 6749, and servers that ask for its tokens.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::{Request, Response, StandIn, http};

pub struct Issuer {
    pub server: StandIn,
    state: Arc<Mutex<State>>,
}

struct State {
    secret: String,
    /// With their expiry.
    tokens: HashMap<String, Instant>,
    issued: usize,
}

impl Issuer {
    pub const SECRET: &str = "s3cret: +/&=%é~";

    pub fn start(lifetime: Duration) -> Self {
        let state = Arc::new(Mutex::new(State { secret: Self::SECRET.into(), tokens: HashMap::new(), issued: 0 }));
        let shared = state.clone();
        let server = StandIn::start(move |request| {
            let mut state = shared.lock().unwrap();
            let form: HashMap<_, _> = url::form_urlencoded::parse(&request.body).into_owned().collect();
            if form["grant_type"] != "client_credentials"
                || client_of(request, &form) != Some(["router".into(), state.secret.clone()])
            {
                return Response::json(
                    401,
                    json!({"error": "invalid_client", "error_description": format!("{form:?}")}),
                );
            }
            state.issued += 1;
            let token = format!("access-token-{}", state.issued);
            state.tokens.insert(token.clone(), Instant::now() + lifetime);
            Response::json(
                200,
                json!({"access_token": token, "token_type": "Bearer", "expires_in": lifetime.as_secs()}),
            )
        });
        Self { server, state }
    }

    /// The value of an `auth` key.
    pub fn auth(&self, secret: &str) -> Value {
        json!({"oauth": {"tokenUrl": self.server.url("/token"), "clientId": "router", "clientSecret": secret, "scope": "a b"}})
    }

    pub fn issued(&self) -> usize {
        self.state.lock().unwrap().issued
    }

    pub fn revoke_all(&self) {
        self.state.lock().unwrap().tokens.clear();
    }

    pub fn set_secret(&self, secret: &str) {
        self.state.lock().unwrap().secret = secret.into();
    }

    /// Gives a 401, which repeats the request's token, unless that is valid.
    pub fn guard(&self) -> impl Fn(&Request) -> Option<Response> + Send + Sync + use<> {
        let state = self.state.clone();
        move |request| {
            let given = request.header_text("authorization").unwrap_or_default();
            let expiry =
                given.strip_prefix("Bearer ").and_then(|token| state.lock().unwrap().tokens.get(token).copied());
            expiry.is_none_or(|expiry| expiry < Instant::now()).then(|| Response::new(401, format!("no good: {given}")))
        }
    }

    /// A gateway that passes on to `origin` what has a valid token.
    pub fn in_front_of(&self, origin: &str) -> StandIn {
        let (guard, origin) = (self.guard(), origin.to_owned());
        StandIn::start(move |request| {
            guard(request).unwrap_or_else(|| {
                let mut request = request.clone();
                request.url.insert_str(0, &origin);
                let answer = http::send(&request);
                let kind = answer.header_text("content-type").unwrap_or("text/plain").to_owned();
                Response::new(answer.status, answer.body).header("content-type", &kind)
            })
        })
    }
}

fn client_of(request: &Request, form: &HashMap<String, String>) -> Option<[String; 2]> {
    let Some(basic) = request.header_text("authorization") else {
        return Some([form.get("client_id")?.clone(), form.get("client_secret")?.clone()]);
    };
    let pair = String::from_utf8(BASE64_STANDARD.decode(basic.strip_prefix("Basic ")?).ok()?).ok()?;
    let decoded = |text: &str| percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned();
    pair.split_once(':').map(|(id, secret)| [id, secret].map(decoded))
}
