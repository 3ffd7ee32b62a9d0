//! Writing an authority's next snapshot or revocation list.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    time::Duration,
};

use anyhow::{Context, anyhow, bail, ensure};
use jiff::Timestamp;

use super::{CheckedCatalog, SigningKey, keys::MAX_KEY_BYTES, read_limited, write_atomically};
use crate::{
    ids::{Digest, closest, excerpt},
    policy::ids_in,
    trust::{
        Edition, Envelope, MAX_LIST_BYTES, MAX_SNAPSHOT_BYTES, PrivateKey, PublicKey, Refusal, RevocationList, Revoked,
        Snapshot, SnapshotFile, broken_promises, retired_numbers, sign_snapshot,
    },
};

/// What signing a snapshot and signing a list have in common.
pub struct Signing<'a> {
    pub keys: &'a [SigningKey],
    pub out: &'a Path,
    /// Default: `out`, if it exists.
    pub previous: Option<&'a Path>,
    pub lifetime: Duration,
}

impl<'a> Signing<'a> {
    /// For 90 days, following whatever is at `out`.
    pub fn new(keys: &'a [SigningKey], out: &'a Path) -> Self {
        Self { keys, out, previous: None, lifetime: Duration::from_hours(90 * 24) }
    }

    pub fn previous_snapshot(&self) -> anyhow::Result<Option<Snapshot>> {
        self.previous(|file| Snapshot::unverified(file.into()))
    }

    /// The previous file. A slip in `out` must not destroy a key.
    fn previous<T>(&self, read: fn(Vec<u8>) -> Result<T, Refusal>) -> anyhow::Result<Option<T>> {
        let read = |path: &Path| read_limited(path, MAX_SNAPSHOT_BYTES).and_then(read);
        let Some(previous) = self.previous else {
            let advice = "name a good copy with `--previous`, or remove it to start again at sequence 1";
            let at_out = self.out.exists().then(|| read(self.out)).transpose();
            return at_out.map_err(|refusal| anyhow!("the previous file {}: {refusal}; {advice}", self.out.display()));
        };
        let is_key = |file: Vec<u8>| PrivateKey::from_pem(&file).is_ok() || PublicKey::from_pem(&file).is_ok();
        ensure!(
            !(self.out.is_file() && read_limited(self.out, MAX_KEY_BYTES).is_ok_and(is_key)),
            "{} is a key, and is not overwritten",
            self.out.display()
        );
        read(previous).map(Some).with_context(|| format!("the previous file {}", previous.display()))
    }

    fn edition(&self, authority: &str, previous: Option<(&str, u64)>) -> anyhow::Result<Edition> {
        let (earlier, sequence) = previous.unwrap_or((authority, 0));
        ensure!(earlier == authority, "the previous file is of `{}`, not of `{authority}`", excerpt(earlier));
        let created_at = Timestamp::from_millisecond(Timestamp::now().as_millisecond())?;
        Ok(Edition {
            sequence: sequence.checked_add(1).context("the previous file has the highest sequence there is")?,
            created_at,
            expires_at: created_at.checked_add(self.lifetime)?,
        })
    }
}

/// Reads a snapshot file and checks its digest, but no signature.
pub fn read_snapshot(path: &Path) -> anyhow::Result<Snapshot> {
    let snapshot = read_limited(path, MAX_SNAPSHOT_BYTES).and_then(|file| Snapshot::unverified(file.into()));
    snapshot.with_context(|| path.display().to_string())
}

/// `name` is for people. Default: the year and month.
pub fn sign_catalog(catalog: &CheckedCatalog, name: Option<&str>, signing: &Signing<'_>) -> anyhow::Result<Snapshot> {
    sign_catalog_after(signing.previous_snapshot()?.as_ref(), catalog, name, signing)
}

/// For a caller that has read `Signing::previous_snapshot` itself.
pub fn sign_catalog_after(
    previous: Option<&Snapshot>,
    catalog: &CheckedCatalog,
    name: Option<&str>,
    signing: &Signing<'_>,
) -> anyhow::Result<Snapshot> {
    let place = previous.map(|previous| (&*previous.manifest.registry, previous.manifest.sequence));
    let edition = signing.edition(&catalog.authority, place)?;
    let broken = previous.map(|previous| broken_promises(previous, &catalog.content)).unwrap_or_default();
    ensure!(broken.is_empty(), "a stable concept keeps its meaning, so nothing was signed:\n  {}", broken.join("\n  "));
    let name = name.map_or_else(|| edition.created_at.strftime("%Y.%m").to_string(), str::to_owned);
    let retired = previous.map(|previous| retired_numbers(previous, &catalog.content)).unwrap_or_default();
    let snapshot = sign_snapshot(&catalog.authority, &name, edition, &catalog.content, retired, signing.keys)
        .context("nothing was signed")?;
    write_atomically(signing.out, &snapshot.file)?;
    Ok(snapshot)
}

/// How the next list differs from the previous one. The default renews it.
#[derive(Default)]
pub struct ListChange<'a> {
    pub revoke: &'a [String],
    pub reason: Option<&'a str>,
    pub reinstate: &'a [String],
    /// An earlier list, whose entries stay even if the previous one omits them.
    pub carry: Option<&'a Path>,
    /// Take ids that the snapshot does not hold.
    pub force: bool,
}

pub fn sign_revocations(
    snapshot: &Snapshot,
    change: &ListChange<'_>,
    signing: &Signing<'_>,
) -> anyhow::Result<RevocationList> {
    let authority = &snapshot.manifest.registry;
    let previous = signing.previous(|file| RevocationList::unverified(&file))?;
    let edition = signing.edition(authority, previous.as_ref().map(|list| (&*list.registry, list.sequence)))?;
    let carried = change.carry.map(|path| read_list(path, authority)).transpose()?;
    let mut entries: BTreeMap<_, _> = carried
        .into_iter()
        .chain(previous)
        .flat_map(|list| list.revoked)
        .map(|entry| (entry.id, entry.reason))
        .collect();
    let listed: Vec<_> = entries.keys().cloned().collect();
    let known: BTreeSet<_> =
        ids_in(&snapshot.content).map(|(_, id)| id).chain(listed.iter().map(String::as_str)).collect();
    let reinstated: Vec<_> = change.reinstate.iter().map(|id| as_listed(authority, id)).collect();
    for id in &reinstated {
        if !listed.contains(id) {
            bail!("`{}` is not on the previous list{}", excerpt(id), hint(id, listed.iter().map(String::as_str)));
        }
        entries.remove(id);
    }
    for id in change.revoke.iter().map(|id| as_listed(authority, id)) {
        ensure!(!reinstated.contains(&id), "`{}` is both to be revoked and to be reinstated", excerpt(&id));
        // A slip would otherwise look like a revocation and stop nothing.
        if !(change.force || known.contains(&*id) || id.parse::<Digest>().is_ok()) {
            let hint = hint(&id, known.iter().copied());
            bail!("the snapshot has no record or concept `{}`{hint} (`--force` lists it anyway)", excerpt(&id));
        }
        let reason = entries.entry(id).or_insert_with(|| "no reason given".to_owned());
        change.reason.inspect(|given| *reason = (*given).to_owned());
    }
    let revoked = entries.into_iter().map(|(id, reason)| Revoked { id, reason }).collect();
    let list = RevocationList::new(authority, edition, revoked);
    write_atomically(signing.out, &list.sign(signing.keys).context("nothing was signed")?)?;
    Ok(list)
}

pub(super) fn read_list(path: &Path, authority: &str) -> anyhow::Result<RevocationList> {
    let list = read_limited(path, MAX_LIST_BYTES).and_then(|file| RevocationList::unverified(&file));
    let list = list.with_context(|| path.display().to_string())?;
    ensure!(list.registry == authority, "{} is of `{}`, not of `{authority}`", path.display(), excerpt(&list.registry));
    Ok(list)
}

/// Whether keys that sign snapshots are about to follow a list that they did not sign, and so reinstate what it omits.
pub fn would_endorse_another(snapshot: &Snapshot, signing: &Signing<'_>) -> bool {
    let is_ours = |envelope: &Envelope| signing.keys.iter().any(|key| envelope.is_signed_by(key));
    SnapshotFile::read(&snapshot.file).is_ok_and(|file| is_ours(&file.envelope))
        && matches!(signing.previous(|file| Envelope::read(&file)), Ok(Some(previous)) if !is_ours(&previous))
}

/// An id as a list holds it. It may have been copied from an event's `semanticmapping`.
fn as_listed(authority: &str, written: &str) -> String {
    let id = written.strip_prefix(authority).and_then(|rest| rest.strip_prefix('#')).unwrap_or(written);
    id.parse::<Digest>().map_or_else(|_| id.to_owned(), String::from)
}

fn hint<'a>(written: &str, mut known: impl Iterator<Item = &'a str> + Clone) -> String {
    // A snapshot keeps no prefixes, so a concept in its short form can only be suggested.
    let in_full = written.split_once(':').and_then(|(_, rest)| known.clone().find(|id| id.ends_with(rest)));
    let near = in_full.or_else(|| closest(written, &mut known));
    near.map(|id| format!(": did you mean `{}`?", excerpt(id))).unwrap_or_default()
}

/// A file after `cosign`.
pub struct Cosigned {
    /// What the keys vouch for: the manifest, or the revocation list.
    pub signed: serde_json::Value,
    pub added: usize,
    pub signatures: usize,
}

/// Adds signatures to a snapshot or revocation list, in place.
pub fn cosign(path: &Path, keys: &[SigningKey]) -> anyhow::Result<Cosigned> {
    let sign = |envelope: &mut Envelope| -> anyhow::Result<_> {
        let before = envelope.signature_count();
        keys.iter().try_for_each(|key| envelope.sign(key).map(drop)).context("nothing was signed")?;
        // One signature too many would make it a file that no router takes.
        Envelope::read(envelope.to_json().as_bytes())?;
        let (signed, signatures) = (serde_json::from_slice(envelope.payload())?, envelope.signature_count());
        Ok(Cosigned { signed, added: signatures - before, signatures })
    };
    let resign = || -> anyhow::Result<_> {
        let file = read_limited(path, MAX_SNAPSHOT_BYTES)?;
        // Each is read in full first, so that no key is asked to vouch for altered content.
        if let Ok(mut envelope) = Envelope::read(&file) {
            RevocationList::unverified(&file)?;
            return Ok((sign(&mut envelope)?, (envelope.to_json() + "\n").into_bytes()));
        }
        let snapshot = Snapshot::unverified(file.into())?;
        let mut parts = SnapshotFile::read(&snapshot.file)?;
        Ok((sign(&mut parts.envelope)?, parts.to_bytes()))
    };
    let (cosigned, file) = resign().with_context(|| path.display().to_string())?;
    ensure!(file.len() <= MAX_SNAPSHOT_BYTES, "{}: {}", path.display(), Refusal::too_large(MAX_SNAPSHOT_BYTES));
    if cosigned.added > 0 {
        write_atomically(path, &file)?;
    }
    Ok(cosigned)
}
