use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde_json::Value;

use super::{Global, gate::Gate, say};
use crate::{
    authoring::diff::{Change, Reach, diff, meaning_changes},
    catalog::Content,
    ids::printable,
    store,
    trust::make_delta,
};

/// Show what changed between two snapshots or catalogs
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  semroute diff messaging.snapshot.json catalog\n  \
                        semroute diff published.json catalog --fail-on meaning,breaking\n  \
                        semroute diff old.snapshot.json new.snapshot.json --delta messaging.delta.json")]
pub struct Args {
    /// A snapshot file or a catalog folder
    old: PathBuf,
    /// A snapshot file or a catalog folder
    new: PathBuf,
    /// Also write the delta that takes a router from the old snapshot to the new
    #[arg(long, value_name = "FILE")]
    delta: Option<PathBuf>,
    /// Exit 1 if there is a change of this kind. It may be repeated, or list kinds with commas
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    fail_on: Vec<Kind>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
#[value(rename_all = "camelCase")]
enum Kind {
    /// An event could get another concept, or be newly ignored
    Meaning,
    /// A property or a field stops being personal
    #[value(alias = "no-longer-personal")]
    NoLongerPersonal,
    /// A consumer of a stable concept's properties may fail
    Breaking,
    /// A consumer may get events or values that it did not before
    Widens,
    /// An `ignore` record covers more
    Silences,
    /// Less reaches a consumer
    Narrows,
    /// Labels, definitions and the like
    Neutral,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let ((old_authority, old), (new_authority, new)) = match &args.delta {
        Some(out) => write_delta(&args, out)?,
        None => (read(&args.old)?, read(&args.new)?),
    };
    if old_authority != new_authority {
        tracing::warn!("these are of two authorities: {} and {}", printable(&old_authority), printable(&new_authority));
    }
    let changes = diff(&old, &new);
    let printed = print(&changes, global);
    // A reader that has closed the pipe must not open the gate.
    gate(&args.fail_on, &changes, &old, &new).verdict(global).and(printed)
}

fn gate(kinds: &[Kind], changes: &[Change], old: &Content, new: &Content) -> Gate {
    let mut gate = Gate::default();
    for kind in Gate::kinds(kinds) {
        let is_of_kind: fn(&&Change) -> bool = match kind {
            Kind::Meaning => {
                for found in meaning_changes(old, new) {
                    gate.fail(kind, &format!("{} {}: {}", found.record, found.id, found.because), &found);
                }
                continue;
            }
            Kind::NoLongerPersonal => |change| !change.no_longer_personal.is_empty(),
            Kind::Breaking => |change| change.breaking,
            Kind::Widens => |change| change.effect == Reach::Widens,
            Kind::Silences => |change| change.effect == Reach::Silences,
            Kind::Narrows => |change| change.effect == Reach::Narrows,
            Kind::Neutral => |change| change.effect == Reach::Neutral,
        };
        changes.iter().filter(is_of_kind).for_each(|change| gate.fail(kind, &summary(change), change));
    }
    gate
}

fn print(changes: &[Change], global: &Global) -> anyhow::Result<()> {
    if global.json {
        return changes.iter().try_for_each(|change| global.print(change, ""));
    }
    if changes.is_empty() {
        say!("No changes.")?;
    }
    for (index, group) in changes.chunk_by(|a, b| heading(a) == heading(b)).enumerate() {
        say!("{}{} ({})", if index > 0 { "\n" } else { "" }, heading(&group[0]), group.len())?;
        group.iter().try_for_each(|change| say!("{}", describe(change)))?;
    }
    Ok(())
}

type Side = (String, Content);

fn read(path: &Path) -> anyhow::Result<Side> {
    if path.is_dir() {
        return store::read_content(path).map(|catalog| (catalog.authority, catalog.content));
    }
    store::read_snapshot(path).map(|snapshot| (snapshot.manifest.registry, snapshot.content))
}

fn write_delta(args: &Args, out: &Path) -> anyhow::Result<(Side, Side)> {
    ensure!(!args.old.is_dir() && !args.new.is_dir(), "a delta is made of two snapshots: sign the catalog first");
    let (old, new) = (store::read_snapshot(&args.old)?, store::read_snapshot(&args.new)?);
    ensure!(old.manifest.registry == new.manifest.registry, "a delta is made of two snapshots of one authority");
    let (from, to) = (old.manifest.sequence, new.manifest.sequence);
    ensure!(from < to, "a delta leads to a later snapshot, and these have the sequences {from} and {to}");
    let is_input = |input: &Path| out.canonicalize().is_ok_and(|out| input.canonicalize().is_ok_and(|it| it == out));
    ensure!(!is_input(&args.old) && !is_input(&args.new), "the delta would overwrite {}", out.display());
    store::write_atomically(out, &make_delta(&old, &new).context("cannot make a delta")?)?;
    Ok(((old.manifest.registry, old.content), (new.manifest.registry, new.content)))
}

fn heading(change: &Change) -> &'static str {
    match change.effect {
        _ if !change.no_longer_personal.is_empty() => "No longer personal",
        _ if change.breaking => "Breaking for consumers",
        Reach::Widens => "Widens what reaches a consumer",
        Reach::Silences => "Ignores more events",
        Reach::Narrows => "Narrows what reaches a consumer",
        Reach::Neutral => "Changes no route",
    }
}

fn summary(change: &Change) -> String {
    let opened = change.no_longer_personal.iter().map(|path| format!("`{path}` stops being personal"));
    let gravest: Vec<_> = opened.chain(change.breaks.iter().cloned()).collect();
    let because = if gravest.is_empty() { change.because.join("; ") } else { gravest.join("; ") };
    let colon = if because.is_empty() { "" } else { ": " };
    format!("{} {} {}{colon}{because}", change.change, change.record, change.id)
}

fn describe(change: &Change) -> String {
    let mut lines = vec![format!("  {}", summary(change))];
    for field in &change.fields {
        let side =
            |sign: char, value: &Value| (!value.is_null()).then(|| format!("    {sign} {}: {value}", field.field));
        lines.extend(side('-', &field.before).into_iter().chain(side('+', &field.after)));
    }
    lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
}
