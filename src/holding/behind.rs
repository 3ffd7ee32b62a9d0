//! No step back: an instance that has yet to see a revocation must not release what another has held because of it.

use jiff::Timestamp;

use super::left_alone::LeftAlone;
use crate::{
    policy::Policy,
    record::held::{HeldBy, Signed},
    trust::Keyring,
};

/// The files in force here that have a lower sequence than those under which an entry was held.
pub struct Lags {
    lags: Vec<Lag>,
    /// Whether the snapshots in force are those under which the entry was held.
    pub has_same_snapshots: bool,
}

struct Lag {
    /// When the file in force was signed, if there is one.
    signed_at: Option<Timestamp>,
    cause: LeftAlone,
}

impl Lags {
    /// Only a file that this instance could yet accept counts, or an edit of the config would strand the entry.
    pub fn of(policy: &Policy, held_by: &str) -> Result<Self, LeftAlone> {
        let (mut lags, authorities) =
            (Vec::new(), HeldBy::read(held_by).map_err(|error| LeftAlone::Damaged(error.into()))?.authorities);
        let snapshots_then =
            authorities.iter().map(|then| (&then.id, then.snapshot.as_ref().map(|signed| signed.sequence)));
        let has_same_snapshots = snapshots_then.eq(policy
            .authorities()
            .iter()
            .map(|now| (&now.id, now.snapshot.as_ref().map(|snapshot| snapshot.manifest.sequence))));
        for then in authorities {
            let Some(now) = policy.authorities().iter().find(|authority| authority.id == then.id) else { continue };
            let mut compare = |noun, then: Option<Signed>, trusts: fn(&Keyring, &[String]) -> bool, in_force| {
                let (sequence_here, signed_at) = Option::unzip(in_force);
                if let Some(Signed { sequence, signers }) = then
                    && Some(sequence) > sequence_here
                    && trusts(&now.keyring, &signers)
                {
                    let cause = LeftAlone::Behind { file: noun, sequence, authority: now.id.clone() };
                    lags.push(Lag { signed_at, cause });
                }
            };
            let manifest = now.snapshot.as_ref().map(|snapshot| &snapshot.manifest);
            let snapshot = manifest.map(|manifest| (manifest.sequence, manifest.created_at));
            compare("snapshot", then.snapshot, Keyring::trusts_snapshot_by, snapshot);
            let list = now.revocations.as_ref().map(|list| (list.sequence, list.created_at));
            // An authority is verified without a list only if the config names none.
            if list.is_some() || !now.is_verified() {
                compare("revocation list", then.revocations, Keyring::trusts_list_by, list);
            }
        }
        Ok(Self { lags, has_same_snapshots })
    }

    /// Fails if the entry has to be left alone. A lower sequence that was signed after the entry was written is no
    /// older file: the authority has started to count again.
    pub fn check(&self, written_at: Timestamp) -> Result<(), LeftAlone> {
        let lag = self.lags.iter().find(|lag| lag.signed_at.is_none_or(|signed_at| signed_at <= written_at));
        lag.map_or(Ok(()), |lag| Err(lag.cause.clone()))
    }
}
