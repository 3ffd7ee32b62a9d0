pub(super) mod keys;

use std::path::PathBuf;

use serde_json::json;

use self::keys::KeyFlags;
use super::{Global, test_flags::TestFlags};
use crate::{
    catalog::Diagnostic,
    config::Span,
    ids::printable,
    schema_registry::Outage,
    store::{self, CatalogReport, FoundList, Signing},
    trust::{broken_promises, digest_of, tolerated_breaks},
};

/// Check a catalog, then sign it into a snapshot
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  semroute sign catalog --key board.key --out messaging.snapshot.json\n  \
                        semroute sign catalog --signer vault:board@1 --out messaging.snapshot.json")]
pub struct Args {
    /// The catalog's folder
    catalog: PathBuf,
    #[command(flatten)]
    keys: KeyFlags,
    /// The snapshot to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The snapshot that this one follows [default: --out, if it exists]
    #[arg(long, value_name = "FILE")]
    previous: Option<PathBuf>,
    /// The revocation list, to warn of ids that it revokes [default: the config's, or the newest beside the snapshot]
    #[arg(long, value_name = "FILE")]
    revocations: Option<PathBuf>,
    /// How long routers may rely on it
    #[arg(long, value_name = "TIME", default_value = "90d")]
    expires_in: Span,
    /// A name for people, such as a release tag [default: the year and month]
    #[arg(long)]
    name: Option<String>,
    /// Catalogs or snapshots that supply concepts defined elsewhere
    #[arg(long, value_name = "CATALOG|SNAPSHOT", num_args = 1..)]
    with: Vec<PathBuf>,
    #[command(flatten)]
    flags: TestFlags,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    anyhow::ensure!(
        !store::would_join_catalog(&args.out, &args.catalog),
        "{} would be read as a part of the catalog: write the snapshot beside that folder",
        args.out.display()
    );
    let keys = args.keys.open(global)?;
    // Signing machines are often offline.
    let (search, outage) = (args.flags.search(global, &[])?, Outage::SkipsTests);
    let CatalogReport { catalog, mut diagnostics, .. } =
        store::examine_catalog(&args.catalog, &args.with, &search, outage)?;
    if diagnostics.0.iter().any(Diagnostic::is_error) {
        return Err(diagnostics.into());
    }
    let list = match &args.revocations {
        Some(path) => Some(FoundList::at(path, &catalog.authority)?),
        None => {
            let neighbours = [&*args.out, args.previous.as_ref().unwrap_or(&args.out), &args.catalog];
            FoundList::near(&neighbours, &global.config, &catalog.authority)
        }
    };
    if let Some(list) = list {
        // The digest is the content's alone, so it is known before anything is written.
        let digest = list.has_a_digest().then(|| digest_of(&catalog.content));
        diagnostics.0.extend(list.warnings(&catalog, digest));
    }
    let signing =
        Signing { keys: &keys, out: &args.out, previous: args.previous.as_deref(), lifetime: args.expires_in.0 };
    let previous = signing.previous_snapshot()?;
    let warn = |message| Diagnostic::error(&args.catalog.display().to_string(), message).warning();
    diagnostics
        .0
        .extend(store::warnings_of_new_keys(&keys, signing.previous.unwrap_or(signing.out)).into_iter().map(warn));
    // What is refused needs no warning too.
    if let Some(previous) = previous.as_ref().filter(|previous| broken_promises(previous, &catalog.content).is_empty())
    {
        diagnostics.0.extend(tolerated_breaks(&previous.content, &catalog.content).into_iter().map(warn));
    }
    if let Some(denial) = args.flags.denial(&args.catalog, &diagnostics.0) {
        diagnostics.0.push(denial.help("nothing was signed"));
        return Err(diagnostics.into());
    }
    // Whoever signs should know, above all, of a test that could not be run.
    diagnostics.0.iter().filter(|_| !global.json).for_each(|warning| eprintln!("{warning}\n"));
    let snapshot = store::sign_catalog_after(previous.as_ref(), &catalog, args.name.as_deref(), &signing)?;
    let manifest = &snapshot.manifest;
    let mut json = json!(manifest);
    json["mappingCount"] = snapshot.content.mappings.len().into();
    json["signers"] = json!(snapshot.signers);
    json["warnings"] = json!(diagnostics.0);
    json["file"] = args.out.display().to_string().into();
    global.print(
        &json,
        format_args!(
            "Signed {} into {}\n  sequence  {}\n  concepts  {}\n  mappings  {}\n  digest    {}\n  expires   {:.0}",
            printable(&manifest.registry),
            args.out.display(),
            manifest.sequence,
            manifest.concept_count,
            snapshot.content.mappings.len(),
            manifest.digest,
            manifest.expires_at,
        ),
    )
}
