use std::{
    collections::HashMap,
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use serde_json::json;

use super::{Global, say};
use crate::{
    authoring::exchange::{self, AsyncApiVersion, Contract, Export},
    config::Config,
    ids::{closest, excerpt},
    schema,
    store::{self, CheckedCatalog},
    typed::Plan,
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
    /// A catalog or a snapshot; or a config, for its output topics as AsyncAPI. Default: the config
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
            Format::Avro => return export_typed(&catalog, schema::Format::Avro, &args, global),
            Format::Protobuf => return export_typed(&catalog, schema::Format::Protobuf, &args, global),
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

fn chosen_contracts<'c>(catalog: &'c CheckedCatalog, args: &Args) -> anyhow::Result<Vec<Contract<'c>>> {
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
    Ok(contracts)
}

fn write_into(folder: &Path, name: &str, text: &str) -> anyhow::Result<PathBuf> {
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let path = folder.join(name);
    store::write_atomically(&path, text.as_bytes()).map(|()| path)
}

/// Writes what the format can carry, and then fails if that is not all.
fn export_typed(catalog: &CheckedCatalog, format: schema::Format, args: &Args, global: &Global) -> anyhow::Result<()> {
    let (contracts, mut faults, mut owners) = (chosen_contracts(catalog, args)?, Vec::new(), HashMap::new());
    for Contract { concept, name, .. } in &contracts {
        let Plan { full_name, schema, .. } = match Plan::compile(concept, &catalog.content, format) {
            Ok(plan) => plan,
            Err(fault) => {
                faults.push(fault.to_string());
                continue;
            }
        };
        // A generator makes a module's name of the file's.
        let file = match format {
            schema::Format::Avro => format!("{name}.avsc"),
            _ => format!("{}.proto", name.replace(['-', '.'], "_")),
        };
        let clash =
            [&full_name, &file].into_iter().find_map(|name| Some((owners.insert(name.clone(), &concept.id)?, name)));
        if let Some((other, name)) = clash {
            faults.push(format!("{other} and {} would both be {name}: export each alone, with --concept", concept.id));
            continue;
        }
        let path = args.out.as_deref().map(|folder| write_into(folder, &file, &schema)).transpose()?;
        let whole = json!({"concept": concept.id, "name": full_name, "path": path, "schema": schema});
        match path {
            Some(path) => global.print(&whole, format_args!("{}  {full_name}", path.display()))?,
            None if contracts.len() == 1 => global.print(&whole, schema.trim_end())?,
            None => say!("{whole}")?,
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

fn export_contracts(catalog: &CheckedCatalog, args: &Args, global: &Global) -> anyhow::Result<()> {
    for contract in chosen_contracts(catalog, args)? {
        let write = |folder: &Path| {
            write_into(folder, &format!("{}.semantic.json", contract.name), &format!("{:#}\n", contract.sidecar))?;
            write_into(folder, &format!("{}.schema.json", contract.name), &contract.schema)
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
