//! A host from which an ingress may fetch.

use schemars::JsonSchema;
use serde::Deserialize;
use url::{Origin, Url};

use crate::ids::Invalid;

/// A host's whole name, such as `api.paypal.com`, which stands for HTTPS on port 443. Write an origin, such as
/// `http://127.0.0.1:4566`, for another port or for plain HTTP.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct ListedHost(Origin);

impl ListedHost {
    pub fn serves(&self, url: &Url) -> bool {
        is_plain_http(url) && url.origin() == self.0
    }
}

/// A `blob:` URL has the origin of the URL inside it, and a client would send a URL's user and password along.
fn is_plain_http(url: &Url) -> bool {
    matches!(url.scheme(), "https" | "http") && url.username().is_empty() && url.password().is_none()
}

/// A host's name, taken as HTTPS, or an HTTP origin. None if it has a user or a path.
pub(super) fn parse_host(text: &str) -> Option<Url> {
    let origin = if text.contains("://") { text.to_owned() } else { format!("https://{text}") };
    Url::parse(&origin).ok().filter(|url| is_plain_http(url) && &url[url::Position::BeforePath..] == "/")
}

impl TryFrom<String> for ListedHost {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        if text.contains('*') {
            return Err("a host takes no wildcard, which could match a stranger's bucket; list each host".into());
        }
        match parse_host(&text) {
            Some(url) => Ok(Self(url.origin())),
            None => Err("a host is a name such as `api.paypal.com` or an origin such as `http://127.0.0.1:4566`, \
                      with no user and no path"
                .into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn serves(host: &str, url: &str) -> bool {
        ListedHost::try_from(host.to_owned()).unwrap().serves(&url.parse().unwrap())
    }

    #[test]
    fn a_name_stands_for_that_host_alone_over_https() {
        assert!(serves("Certs.Example", "https://certs.example:443/a?b"));
        for url in [
            "http://certs.example/",
            "https://certs.example:8443/",
            "https://certs.example.evil.test/",
            "https://evilcerts.example/",
            "https://a.certs.example/",
            "https://certs.example@evil.test/",
            r"https://evil.test\@certs.example/",
            "https://evil.test#@certs.example/",
            "https://user:password@certs.example/",
            "blob:https://certs.example/a",
        ] {
            assert!(!serves("certs.example", url), "{url}");
        }
    }

    #[test]
    fn plain_http_and_other_ports_have_to_be_written() {
        assert!(serves("http://127.0.0.1:81/", "http://127.0.0.1:81/a"));
        assert!(serves("certs.example:8443", "https://certs.example:8443/a"));
        assert!(!serves("127.0.0.1:81", "http://127.0.0.1:81/a"));
        for host in ["", "sns.*.example", "a.example/certs", "a.example?b", "me@a.example", "ftp://a.example"] {
            assert!(ListedHost::try_from(host.to_owned()).is_err(), "{host}");
        }
    }
}
