//! A token in a file that something else keeps fresh, such as the kubelet.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, ensure};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jiff::Timestamp;

use crate::ids::without_bom;

const MAX_BYTES: usize = 64 << 10;

/// The token, and its `exp` if it is a JWT that has one. No error quotes the file.
pub(super) fn read(path: &Path) -> anyhow::Result<(String, Option<Timestamp>)> {
    let (name, mut bytes) = (path.display(), Vec::new());
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.with_context(|| format!("cannot read {name}"))?;
    ensure!(bytes.len() <= MAX_BYTES, "{name} is larger than the limit of {MAX_BYTES} bytes");
    let token = without_bom(&bytes).trim_ascii();
    ensure!(!token.is_empty(), "{name} is empty");
    ensure!(token.iter().all(u8::is_ascii_graphic), "{name} has to hold one token, in ASCII and on one line");
    let token = String::from_utf8_lossy(token).into_owned();
    let expiry = expiry_of(&token);
    if let Some(expiry) = expiry {
        ensure!(expiry > Timestamp::now(), "the token in {name} expired at {expiry:.0}, and nothing has renewed it");
    }
    Ok((token, expiry))
}

fn expiry_of(token: &str) -> Option<Timestamp> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
    let seconds = serde_json::from_slice::<serde_json::Value>(&claims).ok()?["exp"].as_f64()?;
    Timestamp::from_millisecond((seconds * 1000.0) as i64).ok()
}
