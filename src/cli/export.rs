use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use serde_json::json;

use super::{Global, say};
use crate::{
    authoring::exchange::{self, AsyncApiVersion, Export},
    config::Config,
    ids::{closest, excerpt},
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
}

/// Write a catalog or config as SKOS, SSSOM, AsyncAPI or JSON Schema
///
/// What the format cannot carry is listed on standard error.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  semroute export catalog --format skos > concepts.ttl
  semroute export catalog --format json-schema --out contracts
  semroute export semroute.yaml --format asyncapi")]
pub struct Args {
    /// A catalog or a snapshot; or a config, for its output topics as AsyncAPI. Default: the config
    path: Option<PathBuf>,
    /// What to write
    #[arg(long)]
    format: Format,
    /// The file to write, or for JSON Schema the folder. Default: standard output
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    /// For JSON Schema: only this concept's, as the very bytes whose SHA-256 is in `dataschema`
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
        if args.format != Format::Asyncapi {
            bail!("a config is exported only as AsyncAPI: for this format, name a catalog or a snapshot");
        }
        let in_force = global.runtime().block_on(store::load_once(Config::load(path)?))?;
        exchange::export_routes(&in_force.config.group, &in_force.policy, version)
    } else {
        let catalog = store::read_content(path)?;
        let CheckedCatalog { authority, prefixes, content } = &catalog;
        match args.format {
            Format::Skos => exchange::export_skos(authority, prefixes, content)?,
            Format::Sssom => exchange::export_sssom(authority, prefixes, content, args.license.as_str()),
            Format::Asyncapi => exchange::export_asyncapi(authority, content, version),
            Format::JsonSchema => return export_contracts(&catalog, &args, global),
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

pub(super) fn print_notes(notes: &[String], global: &Global) {
    notes.iter().filter(|_| !global.json).for_each(|note| eprintln!("note: {note}"));
}

fn export_contracts(catalog: &CheckedCatalog, args: &Args, global: &Global) -> anyhow::Result<()> {
    let mut contracts = exchange::contracts(&catalog.content);
    if let Some(wanted) = &args.concept {
        let id = catalog.prefixes.expand(wanted)?;
        let near = closest(&id, contracts.iter().map(|contract| contract.concept.id.as_str()))
            .map(|near| format!(": did you mean {near}?"));
        contracts.retain(|contract| contract.concept.id.as_str() == id);
        if contracts.is_empty() {
            bail!("there is no event or concept with properties called {}{}", excerpt(&id), near.unwrap_or_default());
        }
    }
    for contract in contracts {
        let write = |folder: &Path| {
            fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
            store::write_atomically(
                &folder.join(format!("{}.semantic.json", contract.name)),
                format!("{:#}\n", contract.sidecar).as_bytes(),
            )?;
            let path = folder.join(format!("{}.schema.json", contract.name));
            store::write_atomically(&path, contract.schema.as_bytes()).map(|()| path)
        };
        let path = args.out.as_deref().map(write).transpose()?;
        let (concept, dataschema) = (&contract.concept.id, contract.concept.dataschema());
        let whole = json!({"concept": concept, "dataschema": dataschema, "path": path, "schema": contract.concept.payload_schema()});
        match path {
            Some(path) => global.print(&whole, format_args!("{}  {dataschema}", path.display()))?,
            None if args.concept.is_some() && !global.json => {
                std::io::stdout().write_all(contract.schema.as_bytes())?
            }
            None => say!("{whole}")?,
        }
    }
    Ok(std::io::stdout().flush()?)
}
