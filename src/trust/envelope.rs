//! The DSSE envelope around a manifest, a revocation list or a heartbeat.

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT, URL_SAFE_PAD_INDIFFERENT},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Cause, FORMAT, Keyring, MAX_LIST_BYTES, PublicKey, Refusal, Signer};
use crate::{
    catalog::LATEST_FORMAT,
    ids::{Invalid, excerpt, json_error, without_bom},
};

pub const MANIFEST: &str = "application/vnd.semroute.manifest+json";
pub const REVOCATIONS: &str = "application/vnd.semroute.revocations+json";
pub const HEARTBEAT: &str = "application/vnd.semroute.heartbeat+json";

/// Every signature is tried with every key, so their number bounds the work that a stranger can cause.
const MAX_SIGNATURES: usize = 32;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    payload_type: String,
    payload: Base64,
    signatures: Vec<Signature>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Signature {
    /// An unsigned hint for people. It is never believed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    keyid: Option<String>,
    /// Left as text, since one that does not decode is skipped like any other bad signature.
    sig: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
struct Base64(Vec<u8>);

fn decode(text: &str) -> Option<Vec<u8>> {
    STANDARD_PAD_INDIFFERENT.decode(text).or_else(|_| URL_SAFE_PAD_INDIFFERENT.decode(text)).ok()
}

impl TryFrom<String> for Base64 {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, &'static str> {
        decode(&text).map(Self).ok_or("`payload` is not base64")
    }
}

impl From<Base64> for String {
    fn from(bytes: Base64) -> Self {
        STANDARD.encode(bytes.0)
    }
}

impl Envelope {
    pub(super) fn seal(payload_type: &str, body: &impl Serialize, keys: &[impl Signer]) -> Result<Self, Invalid> {
        let payload = Base64(serde_json::to_vec(body).expect("a manifest or list is JSON"));
        let mut envelope = Self { payload_type: payload_type.into(), payload, signatures: Vec::new() };
        for key in keys {
            envelope.sign(key)?;
        }
        Ok(envelope)
    }

    pub fn read(bytes: &[u8]) -> Result<Self, Refusal> {
        if bytes.len() > MAX_LIST_BYTES {
            return Err(Refusal::too_large(MAX_LIST_BYTES));
        }
        let envelope: Self =
            serde_json::from_slice(without_bom(bytes)).map_err(|error| Refusal::of_json("DSSE envelope", &error))?;
        if envelope.signatures.len() > MAX_SIGNATURES {
            return Err(Cause::TooLarge.because(format!("it has more than {MAX_SIGNATURES} signatures")));
        }
        Ok(envelope)
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("an envelope is JSON")
    }

    pub fn payload(&self) -> &[u8] {
        &self.payload.0
    }

    pub fn signature_count(&self) -> usize {
        self.signatures.len()
    }

    pub fn is_signed_by(&self, key: &impl Signer) -> bool {
        !self.signers(&[key.public()]).is_empty()
    }

    /// Adds this key's signature. False if it was there already.
    pub fn sign(&mut self, key: &impl Signer) -> Result<bool, Invalid> {
        let is_new = !self.is_signed_by(key);
        if is_new {
            let sig = STANDARD.encode(key.sign(&self.signed_bytes())?);
            self.signatures.push(Signature { keyid: Some(key.public().id()), sig });
        }
        Ok(is_new)
    }

    /// DSSE's pre-authentication encoding.
    fn signed_bytes(&self) -> Vec<u8> {
        let head = format!("DSSEv1 {} {} {} ", self.payload_type.len(), self.payload_type, self.payload().len());
        [head.as_bytes(), self.payload()].concat()
    }

    /// The ids of those of `keys` that signed it: sorted, and each once however often it signed.
    pub(super) fn signers(&self, keys: &[PublicKey]) -> Vec<String> {
        let message = self.signed_bytes();
        let signatures: Vec<_> = self.signatures.iter().filter_map(|signature| decode(&signature.sig)).collect();
        let signed = |key: &&PublicKey| signatures.iter().any(|signature| key.verifies(&message, signature));
        let mut ids: Vec<_> = keys.iter().filter(signed).map(PublicKey::id).collect();
        ids.sort();
        ids.dedup();
        ids
    }

    /// Its signers among the authority's `keys`, if they reach the threshold.
    pub(super) fn quorum(&self, keyring: &Keyring) -> Result<Vec<String>, Refusal> {
        let signers = self.signers(&keyring.keys);
        match signers.len() {
            0 => Err(Cause::SignatureInvalid.because(
                "no trusted key's signature verifies: it was altered, or signed with a key that the config does not list for it",
            )),
            few if few < keyring.threshold => Err(Cause::ThresholdNotMet.because(format!(
                "it is signed by {few} of the {} trusted keys that it needs: add one with `semroute cosign`",
                keyring.threshold
            ))),
            _ => Ok(signers),
        }
    }

    /// The payload, if it is of this type and of a known format. Signatures are the caller's to check first.
    pub(super) fn open<T: DeserializeOwned>(&self, payload_type: &str) -> Result<T, Refusal> {
        #[derive(Deserialize)]
        struct Head {
            format: u64,
        }
        if self.payload_type != payload_type {
            let found = excerpt(&self.payload_type);
            return Err(Cause::WrongType.because(format!("its payload is of type `{found}`, not `{payload_type}`")));
        }
        let Head { format } = serde_json::from_slice(self.payload())
            .map_err(|error| Cause::Malformed.because(format!("its payload: {}", excerpt(&error.to_string()))))?;
        let latest = if payload_type == MANIFEST { LATEST_FORMAT } else { FORMAT };
        if !(1..=u64::from(latest)).contains(&format) {
            return Err(Cause::FormatUnknown.because(format!(
                "it has format {format}, and this semroute reads formats up to {latest}: upgrade it"
            )));
        }
        read_strictly("its payload", self.payload())
    }
}

/// Reads what was signed. A key that this release does not know may be a condition, so it is never ignored.
pub(super) fn read_strictly<T: DeserializeOwned>(what: &str, json: &[u8]) -> Result<T, Refusal> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(json)).map_err(|error| {
        // The position is one in decoded or canonical bytes, which nobody can look at.
        let message = json_error::without_position(error.inner());
        let cause = if json_error::is_unknown_name(error.inner()) { Cause::FormatUnknown } else { Cause::Malformed };
        cause.because(format!("{what}, at `{}`: {}", excerpt(&error.path().to_string()), excerpt(&message)))
    })
}

pub(super) fn expect_authority(found: &str, expected: &str) -> Result<(), Refusal> {
    if found == expected {
        return Ok(());
    }
    Err(Cause::WrongAuthority.because(format!("it speaks for `{}`, not for `{}`", excerpt(found), excerpt(expected))))
}
