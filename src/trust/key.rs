//! Ed25519 keys, as the PEM files that openssl makes and reads.

use ed25519_dalek::{Signature, Signer as _, SigningKey, VerifyingKey};
use openssl::pkey::{Id, PKey};

use crate::ids::{Digest, Invalid, invalid, without_bom};

const HOW_TO_MAKE: &str = "make one with `semroute keygen NAME` or `openssl genpkey -algorithm ed25519`";

/// A private key, or a way to have one sign that is kept elsewhere.
pub trait Signer {
    fn public(&self) -> PublicKey;

    /// A signature that verifies under `public`.
    fn sign(&self, message: &[u8]) -> Result<[u8; 64], Invalid>;
}

pub struct PrivateKey(SigningKey);

impl PrivateKey {
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        Self(SigningKey::from_bytes(seed))
    }

    pub fn from_pem(file: &[u8]) -> Result<Self, Invalid> {
        let pem = &only_block(file)?;
        if has(pem, "PUBLIC KEY-----") {
            return Err("it is a public key: signing needs the private one, NAME.key".into());
        }
        if has(pem, "ENCRYPTED PRIVATE KEY-----") {
            return Err("it has a passphrase: pass it as `--key <(openssl pkey -in FILE)`".into());
        }
        // With no passphrase given, OpenSSL might ask for one on the terminal.
        let key = PKey::private_key_from_pem_passphrase(pem, b"")
            .map_err(|_| invalid!("it is no PKCS#8 private key in PEM form: {HOW_TO_MAKE}"))?;
        Ok(Self::from_seed(&raw_ed25519(key.id(), key.raw_private_key().ok())?))
    }

    pub fn to_pem(&self) -> Vec<u8> {
        PKey::private_key_from_raw_bytes(self.0.as_bytes(), Id::ED25519)
            .and_then(|key| key.private_key_to_pem_pkcs8())
            .expect("any 32 bytes are a private key")
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key())
    }
}

impl Signer for PrivateKey {
    fn public(&self) -> PublicKey {
        PrivateKey::public(self)
    }

    fn sign(&self, message: &[u8]) -> Result<[u8; 64], Invalid> {
        Ok(self.0.sign(message).to_bytes())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicKey(VerifyingKey);

impl PublicKey {
    pub fn from_pem(file: &[u8]) -> Result<Self, Invalid> {
        let pem = &only_block(file)?;
        if has(pem, "PRIVATE KEY-----") {
            return Err("it is a private key, which a router must not hold: name the public one, NAME.pub".into());
        }
        let key =
            PKey::public_key_from_pem(pem).map_err(|_| invalid!("it is no public key in PEM form: {HOW_TO_MAKE}"))?;
        Self::from_bytes(&raw_ed25519(key.id(), key.raw_public_key().ok())?)
    }

    pub fn from_bytes(bytes: &[u8; 32]) -> Result<Self, Invalid> {
        match VerifyingKey::from_bytes(bytes) {
            Ok(key) if !key.is_weak() => Ok(Self(key)),
            Ok(_) => Err(invalid!("it is a weak key, for which anyone can sign: {HOW_TO_MAKE}")),
            Err(_) => Err(invalid!("it is no point of the Ed25519 curve: {HOW_TO_MAKE}")),
        }
    }

    pub fn to_pem(&self) -> Vec<u8> {
        PKey::public_key_from_raw_bytes(self.0.as_bytes(), Id::ED25519)
            .and_then(|key| key.public_key_to_pem())
            .expect("a public key has a PEM form")
    }

    /// The first 16 hex digits of the SHA-256 of its 32 bytes.
    pub fn id(&self) -> String {
        hex::encode(&Digest::of(self.0.as_bytes()).0[..8])
    }

    pub fn verifies(&self, message: &[u8], signature: &[u8]) -> bool {
        Signature::from_slice(signature).is_ok_and(|signature| self.0.verify_strict(message, &signature).is_ok())
    }
}

fn has(pem: &[u8], text: &str) -> bool {
    memchr::memmem::find(pem, text.as_bytes()).is_some()
}

/// OpenSSL would read the first of several keys and say nothing of the others.
fn only_block(file: &[u8]) -> Result<Vec<u8>, Invalid> {
    let text = str::from_utf8(without_bom(file)).map_err(|_| "it is not UTF-8 text, as a PEM file has to be")?;
    match text.matches("-----BEGIN ").count() {
        0 | 1 => Ok(text
            .split(['\r', '\n'])
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .flat_map(|line| [line, "\n"])
            .collect::<String>()
            .into()),
        several => Err(invalid!("it holds {several} PEM blocks: keep each key in a file of its own")),
    }
}

fn raw_ed25519(algorithm: Id, raw: Option<Vec<u8>>) -> Result<[u8; 32], Invalid> {
    raw.filter(|_| algorithm == Id::ED25519)
        .and_then(|raw| raw.try_into().ok())
        .ok_or_else(|| invalid!("it is a key of another algorithm than Ed25519: {HOW_TO_MAKE}"))
}

/// Who may sign for one authority. No key stands twice in a list.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Keyring {
    pub keys: Vec<PublicKey>,
    pub threshold: usize,
    /// Any one of these may sign a revocation list, and nothing else.
    pub revocation_keys: Vec<PublicKey>,
}

impl Keyring {
    pub fn ids(&self) -> Vec<String> {
        let mut ids: Vec<_> = self.keys.iter().chain(&self.revocation_keys).map(PublicKey::id).collect();
        ids.sort();
        ids.dedup();
        ids
    }

    /// Whether a snapshot with the signatures of these key ids would verify.
    pub fn trusts_snapshot_by(&self, signers: &[String]) -> bool {
        count_among(&self.keys, signers) >= self.threshold.max(1)
    }

    pub fn trusts_list_by(&self, signers: &[String]) -> bool {
        self.trusts_snapshot_by(signers) || count_among(&self.revocation_keys, signers) > 0
    }
}

fn count_among(keys: &[PublicKey], ids: &[String]) -> usize {
    ids.iter().filter(|id| keys.iter().any(|key| key.id() == **id)).count()
}
