use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, bail};
use serde_json::{Value, json};
use url::Url;

use super::{Global, check::quantity, export::Format};
use crate::{
    authoring::exchange::{self, Documents, Draft, ImportOptions},
    catalog::{Kind, read_json},
    ids::{Prefixes, invalid},
    store,
};

const MAX_BYTES: usize = 64 << 20;

/// Draft a catalog from SKOS, SSSOM, AsyncAPI or JSON Schema
///
/// The draft has no force until it is signed. What could not be carried is listed at its top, and on standard error.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  semroute import vocabulary.ttl --out vocabulary
  semroute import alignment.sssom.tsv --out catalog/alignment.yaml
  semroute import order.schema.json --type com.example.order.placed")]
pub struct Args {
    /// The file to read
    file: PathBuf,
    /// Default: by the file's ending and content
    #[arg(long)]
    format: Option<Format>,
    /// A .yaml file to write, or a folder to put one in. Nothing is overwritten. Default: standard output
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    /// The authority, where the draft is a catalog by itself. Default: the file's own id
    #[arg(long, value_name = "URI")]
    authority: Option<String>,
    /// The start of the ids of concepts that the file does not name
    #[arg(long, value_name = "URI", default_value = "urn:example:imported:")]
    base: String,
    /// The kind of SKOS concepts that state none
    #[arg(long, default_value = "entity", value_parser = |kind: &str| serde_json::from_value::<Kind>(kind.into()))]
    kind: Kind,
    /// For JSON Schema: also draft a mapping for events of this type
    #[arg(long = "type", value_name = "TYPE")]
    event_type: Option<String>,
    /// For JSON Schema: a file with `semanticBindings`. Default: NAME.semantic.json beside it
    #[arg(long, value_name = "FILE")]
    bindings: Option<PathBuf>,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let mut draft = draft(&args).with_context(|| format!("cannot import {}", args.file.display()))?;
    let notes = draft.notes.lines();
    if draft.is_empty() {
        bail!(
            "{} holds nothing that a catalog can carry{}",
            args.file.display(),
            notes.iter().map(|note| format!("\n  {note}")).collect::<String>()
        );
    }
    let is_yaml = |path: &Path| path.extension().is_some_and(|ending| ending == "yaml" || ending == "yml");
    let out = args
        .out
        .as_ref()
        .map(|out| if is_yaml(out) { out.clone() } else { out.join(format!("{}.yaml", stem(&args.file))) });
    let folder = out.as_ref().and_then(|out| out.parent()).map(|folder| Path::new(".").join(folder));
    let joins_catalog =
        folder.iter().flat_map(fs::read_dir).flatten().flatten().any(|file| store::is_part_of_catalog(&file.path()));
    let own_id = draft.authority.take().filter(|id| Prefixes::default().expand(id).is_ok() && !id.contains('#'));
    draft.authority =
        (!joins_catalog).then(|| args.authority.clone().or(own_id).unwrap_or(format!("{}registry", args.base)));

    let yaml = draft.to_yaml();
    if let (Some(out), Some(folder)) = (&out, &folder) {
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        store::write_new(out, yaml.as_bytes(), 0o666)?;
    }
    let counts = [
        quantity("concept", "concepts", draft.concepts.len()),
        quantity("mapping", "mappings", draft.mappings.len()),
        quantity("link", "links", draft.links.len()),
    ];
    let counts = counts.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let text =
        out.as_ref().map_or_else(|| yaml.trim_end().to_owned(), |out| format!("Drafted {counts} in {}", out.display()));
    global.print(&json!({"path": out, "draft": draft, "notes": notes}), text)?;
    super::export::print_notes(&notes, global);
    Ok(())
}

/// `order` for `order.schema.json`.
fn stem(file: &Path) -> String {
    let name = file.file_stem().unwrap_or_default().to_string_lossy();
    name.trim_end_matches(".schema").trim_end_matches(".sssom").trim_end_matches(".semantic").to_owned()
}

fn read(file: &Path) -> anyhow::Result<Vec<u8>> {
    store::read_limited(file, MAX_BYTES).map_err(|refusal| anyhow!("{}: {}", file.display(), refusal.detail))
}

fn read_document(file: &Path) -> anyhow::Result<Value> {
    Ok(read_json(&file.to_string_lossy(), &read(file)?)?)
}

/// The files that `document` refers to share one limit.
fn with_references(document: Value, file: &Path) -> anyhow::Result<Documents> {
    let path = fs::canonicalize(file).or_else(|_| std::path::absolute(file))?;
    let location = Url::from_file_path(path).map_err(|()| anyhow!("its path is not absolute"))?;
    let mut bytes_left = MAX_BYTES;
    Ok(Documents::gather(document, location, |target| {
        // A pipe or a device might never end.
        let path = target.to_file_path().ok().filter(|path| path.is_file()).ok_or("there is no such file")?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if path.metadata().is_ok_and(|about| about.len() > bytes_left as u64) {
            return Err(invalid!("their files hold more than {} MiB together", MAX_BYTES >> 20));
        }
        let bytes = store::read_limited(&path, bytes_left).map_err(|refusal| invalid!("{name}: {}", refusal.detail))?;
        bytes_left -= bytes.len();
        read_json(&name, &bytes).map_err(|faults| {
            let first = faults.0.first().map(|one| format!("line {}: {}", one.line.unwrap_or(1), one.message));
            invalid!("{name} is neither JSON nor YAML ({})", first.unwrap_or_default())
        })
    }))
}

fn draft(args: &Args) -> anyhow::Result<Draft> {
    let (file, options) = (&args.file, ImportOptions { base: &args.base, kind: args.kind });
    let ending = file.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let beside =
        |ending: &str| Some(file.with_file_name(format!("{}.{ending}", stem(file)))).filter(|path| path.exists());
    match (args.format, &*ending) {
        (Some(Format::Skos), _) | (None, "ttl" | "nt") => exchange::import_skos(&read(file)?, &options),
        (Some(Format::Sssom), _) | (None, "tsv") => {
            exchange::import_sssom(&read(file)?, beside("sssom.yml").map(|path| read(&path)).transpose()?.as_deref())
        }
        (Some(_), _) | (None, "json" | "yaml" | "yml") => {
            let document = read_document(file)?;
            let is_schema = ["$schema", "$ref", "properties", "allOf", "semanticBindings"]
                .iter()
                .any(|key| document.get(key).is_some());
            if args.format.map_or(!is_schema || document.get("asyncapi").is_some(), |format| format == Format::Asyncapi)
            {
                exchange::import_asyncapi(&with_references(document, file)?, &options)
            } else {
                let (schema, sidecar) =
                    match document["schema"].as_str().filter(|_| document.get("semanticBindings").is_some()) {
                        // The sidecar was named. It leads only to a file beside it.
                        Some(schema) => (
                            read_document(&file.with_file_name(Path::new(schema).file_name().unwrap_or_default()))?,
                            document,
                        ),
                        None => (
                            document,
                            args.bindings
                                .clone()
                                .or_else(|| beside("semantic.json"))
                                .map(|path| read_document(&path))
                                .transpose()?
                                .into(),
                        ),
                    };
                // A schema that a sidecar names lies in the same folder.
                exchange::import_json_schema(
                    &with_references(schema, file)?,
                    &sidecar,
                    &stem(file),
                    args.event_type.as_deref(),
                    &options,
                )
            }
        }
        (None, _) => bail!("its ending does not tell its format: give --format"),
    }
    .map_err(Into::into)
}
