//! Checks an MSK token by AWS's description of Signature Version 4, with none of AWS's code.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use hmac::{Hmac, KeyInit, Mac};
use jiff::{SignedDuration, Timestamp, civil::DateTime, tz::TimeZone};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use sha2::{Digest, Sha256};

pub const REGION: &str = "eu-west-1";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub fn secret_of(key: &str) -> String {
    format!("secret/of+{key}")
}

/// With the characters that a real one has, and that a query has to escape.
pub fn session_token_of(key: &str) -> String {
    format!("session/of+{key}==")
}

/// The token's URL without its query, and the query's fields but for `User-Agent`, which is not signed.
pub fn parts(token: &str) -> (String, BTreeMap<String, String>) {
    let url = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token).unwrap()).unwrap();
    let (base, query) = url.split_once('?').unwrap();
    let pairs = query.split('&').map(|pair| pair.split_once('=').unwrap());
    let mut query: BTreeMap<_, _> = pairs
        .map(|(name, value)| (name.to_owned(), percent_decode_str(value).decode_utf8_lossy().into_owned()))
        .collect();
    assert!(query.remove("User-Agent").is_some());
    (base.to_owned(), query)
}

/// The id of the access key that has signed the token.
pub fn signer(token: &str) -> Result<String, String> {
    let (base, mut query) = parts(token);
    let (signature, host) = (query.remove("X-Amz-Signature").unwrap(), format!("kafka.{REGION}.amazonaws.com"));
    let (time, (key, scope)) = (&query["X-Amz-Date"], query["X-Amz-Credential"].split_once('/').unwrap());
    let signed_at =
        DateTime::strptime("%Y%m%dT%H%M%SZ", time).unwrap().to_zoned_datetime(TimeZone::UTC).unwrap().timestamp();
    let lifetime = SignedDuration::from_secs(query["X-Amz-Expires"].parse().unwrap());

    let fields: Vec<_> =
        query.iter().map(|(name, value)| format!("{name}={}", utf8_percent_encode(value, ESCAPED))).collect();
    let request = format!("GET\n/\n{}\nhost:{host}\n\nhost\n{}", fields.join("&"), hex::encode(Sha256::digest("")));
    let to_sign = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", hex::encode(Sha256::digest(request)));
    let expected =
        scope.split('/').chain([&*to_sign]).fold(format!("AWS4{}", secret_of(key)).into_bytes(), |key, text| {
            Hmac::<Sha256>::new_from_slice(&key).unwrap().chain_update(text).finalize().into_bytes().to_vec()
        });
    let checks = [
        ("wrong_host", base == format!("https://{host}/")),
        ("wrong_action", query["Action"] == "kafka-cluster:Connect"),
        ("wrong_scope", scope == format!("{}/{REGION}/kafka-cluster/aws4_request", &time[..8])),
        (
            "wrong_session",
            query.get("X-Amz-Security-Token") == key.starts_with("ASIA").then(|| session_token_of(key)).as_ref(),
        ),
        ("expired", lifetime <= SignedDuration::from_mins(15) && Timestamp::now() < signed_at + lifetime),
        ("wrong_signature", signature == hex::encode(expected)),
    ];
    checks.into_iter().find(|(_, holds)| !holds).map_or(Ok(key.to_owned()), |(fault, _)| Err(fault.to_owned()))
}
