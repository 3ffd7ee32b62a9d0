//! The TLS settings of an HTTP client, and the connectors that clients with the same settings share.

use std::{
    collections::BTreeMap,
    sync::{Mutex, PoisonError},
};

use anyhow::{Context, anyhow, bail, ensure};
use native_tls::{Certificate, Identity, TlsConnector};
use openssl::pkey::PKey;
use schemars::JsonSchema;
use serde::Deserialize;

use super::FilePath;
use crate::ids::{Digest, without_bom};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Tls {
    /// A PEM file with the private CA to trust.
    pub ca: Option<FilePath>,
    /// PEM files with a client certificate and its key.
    pub cert: Option<FilePath>,
    pub key: Option<FilePath>,
}

type Digests = [Option<[u8; 32]>; 3];

/// Each connector parses the system's CAs anew. They are filed by their files' content, so a renewed file makes a new one.
static CONNECTORS: Mutex<BTreeMap<Digests, TlsConnector>> = Mutex::new(BTreeMap::new());
/// So that the connectors of renewed certificates do not pile up.
const MAX_CONNECTORS: usize = 64;

impl Tls {
    pub fn files(&self) -> impl Iterator<Item = &FilePath> {
        [&self.ca, &self.cert, &self.key].into_iter().flatten()
    }

    pub fn connector(&self) -> anyhow::Result<TlsConnector> {
        let [ca, cert, key] = [&self.ca, &self.cert, &self.key].map(|path| path.as_ref().map(Pem::read).transpose());
        let files = [ca?, cert?, key?];
        let digests = files.each_ref().map(|file| file.as_ref().map(|file| Digest::of(&file.bytes).0));
        let mut known = CONNECTORS.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(connector) = known.get(&digests) {
            return Ok(connector.clone());
        }
        if known.len() >= MAX_CONNECTORS {
            known.clear();
        }
        let connector = build(&files)?;
        known.insert(digests, connector.clone());
        Ok(connector)
    }
}

struct Pem {
    name: String,
    bytes: Vec<u8>,
}

impl Pem {
    fn read(FilePath(path): &FilePath) -> anyhow::Result<Self> {
        let name = path.display().to_string();
        let bytes = std::fs::read(path).with_context(|| format!("cannot read {name}"))?;
        Ok(Self { name, bytes: without_bom(&bytes).to_vec() })
    }
}

fn build([ca, cert, key]: &[Option<Pem>; 3]) -> anyhow::Result<TlsConnector> {
    let mut builder = TlsConnector::builder();
    builder.request_alpns(&["http/1.1"]);
    if let Some(ca) = ca {
        let certificates = Certificate::stack_from_pem(&ca.bytes).unwrap_or_default();
        ensure!(!certificates.is_empty(), "{} holds no PEM certificate", ca.name);
        for certificate in certificates {
            builder.add_root_certificate(certificate);
        }
    }
    match (cert, key) {
        (Some(cert), Some(key)) => (builder.identity(identity(cert, key)?).build())
            .with_context(|| format!("{} cannot be used with the key {}", cert.name, key.name)),
        (None, None) => Ok(builder.build()?),
        _ => bail!("`tls.cert` and `tls.key` go together"),
    }
}

fn identity(cert: &Pem, key: &Pem) -> anyhow::Result<Identity> {
    // native-tls takes PKCS #8 alone, and many tools write PKCS #1 or SEC 1. The empty passphrase keeps OpenSSL from asking.
    let pkcs8 = PKey::private_key_from_pem_passphrase(&key.bytes, b"")
        .and_then(|key| key.private_key_to_pem_pkcs8())
        .map_err(|_| anyhow!("{} holds no unencrypted PEM private key", key.name))?;
    Identity::from_pkcs8(&cert.bytes, &pkcs8).map_err(|_| anyhow!("{} holds no PEM certificate", cert.name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_connector_never_stands_in_for_a_broken_file() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let tls = Tls { ca: Some(FilePath(file.path().to_owned())), ..Tls::default() };
        Tls::default().connector().unwrap();
        for content in [&b""[..], b"\0"] {
            std::fs::write(file.path(), content).unwrap();
            assert!(tls.connector().unwrap_err().to_string().contains("holds no PEM certificate"), "{content:?}");
        }
        drop(file);
        assert!(tls.connector().unwrap_err().to_string().contains("cannot read"));
    }
}
