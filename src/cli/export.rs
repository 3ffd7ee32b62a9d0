use std::path::PathBuf;

use anyhow::bail;
use serde_json::json;

use super::{
    Global,
    export_schemas::{self, Chosen, narrowed},
};
use crate::{
    authoring::exchange::{self, AsyncApiVersion, Export},
    config::Config,
    ids::Prefixes,
    schema,
    store::{self, CheckedCatalog},
};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// Concepts and their relations, in Turtle
    Skos,
    /// Relations between concepts, as a table
    Sssom,
    /// Messages and their concepts
    Asyncapi,
    /// Payloads and their properties
    #[value(alias = "jsonschema")]
    JsonSchema,
    /// The schemas of routes with `format: avro`
    Avro,
    /// The schemas of routes with `format: protobuf`
    Protobuf,
}

impl Format {
    fn binary(self) -> Option<schema::Format> {
        match self {
            Self::Avro => Some(schema::Format::Avro),
            Self::Protobuf => Some(schema::Format::Protobuf),
            _ => None,
        }
    }
}

/// Write a catalog or config as SKOS, SSSOM, AsyncAPI, JSON Schema, Avro or Protobuf
///
/// What the format cannot carry is listed on standard error.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  semroute export catalog --format skos > concepts.ttl
  semroute export catalog --format json-schema --out contracts
  semroute export catalog --format protobuf --out proto
  semroute export semroute.yaml --format asyncapi")]
pub struct Args {
    /// A catalog or a snapshot; or a config, for what its routes write. Default: the config
    path: Option<PathBuf>,
    /// What to write
    #[arg(long)]
    format: Format,
    /// The file to write, or for JSON Schema, Avro and Protobuf the folder. Default: standard output
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    /// Only this concept's schema. For JSON Schema, as the very bytes whose SHA-256 is in `dataschema`
    #[arg(long)]
    concept: Option<String>,
    /// For AsyncAPI: its major version
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(2..=3))]
    asyncapi_version: u8,
    /// For SSSOM: the table's licence
    #[arg(long, value_name = "URL", default_value = "https://w3id.org/sssom/license/unspecified")]
    license: url::Url,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let path = args.path.as_ref().unwrap_or(&global.config);
    let version = if args.asyncapi_version == 2 { AsyncApiVersion::Two } else { AsyncApiVersion::Three };
    let Export { text, notes } = if path.extension().is_some_and(|ending| ending == "yaml" || ending == "yml") {
        if store::is_part_of_catalog(path) {
            bail!("{} is one file of a catalog: name its folder", path.display());
        }
        if args.format != Format::Asyncapi && args.format.binary().is_none() {
            bail!(
                "a config is exported only as AsyncAPI, Avro or Protobuf: for this format, name a catalog or a snapshot"
            );
        }
        let in_force = global.runtime().block_on(store::load_once(Config::load(path)?))?;
        if let Some(format) = args.format.binary() {
            let chosen = export_schemas::on_routes(&in_force.policy, format)?;
            return write_schemas(chosen, &in_force.config.prefixes, &args, global);
        }
        exchange::export_routes(&in_force.config.group, &in_force.policy, version)
    } else {
        let catalog = store::read_content(path)?;
        let CheckedCatalog { authority, prefixes, content } = &catalog;
        match args.format {
            Format::Skos => exchange::export_skos(authority, prefixes, content)?,
            Format::Sssom => exchange::export_sssom(authority, prefixes, content, args.license.as_str()),
            Format::Asyncapi => exchange::export_asyncapi(authority, content, version),
            Format::JsonSchema | Format::Avro | Format::Protobuf => {
                return write_schemas(export_schemas::in_catalog(content), prefixes, &args, global);
            }
        }
    };
    let notes = notes.lines();
    match &args.out {
        Some(out) => {
            store::write_atomically(out, text.as_bytes())?;
            global.print(&json!({"path": out, "notes": notes}), format_args!("Wrote {}", out.display()))?;
        }
        None => global.print(&json!({"text": text, "notes": notes}), text.trim_end_matches('\n'))?,
    }
    print_notes(&notes, global);
    Ok(())
}

fn write_schemas(chosen: Vec<Chosen<'_>>, prefixes: &Prefixes, args: &Args, global: &Global) -> anyhow::Result<()> {
    let wanted = args.concept.as_ref().map(|wanted| prefixes.expand(wanted)).transpose()?;
    let (chosen, out) = (narrowed(chosen, wanted)?, args.out.as_deref());
    match args.format.binary() {
        Some(format) => export_schemas::write_typed(&chosen, format, out, global),
        None => export_schemas::write_json(&chosen, args.concept.is_some() && !global.json, out, global),
    }
}

pub(super) fn print_notes(notes: &[String], global: &Global) {
    notes.iter().filter(|_| !global.json).for_each(|note| eprintln!("note: {note}"));
}
