use std::{borrow::Cow, path::PathBuf};

use clap::builder::PossibleValuesParser;
use serde_json::json;

use super::Global;
use crate::{
    ids::printable,
    store::{self, STARTER_PACK, Workflows},
};

/// Make a folder with a catalog, a key, a signed snapshot and a config
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  semroute init my-router\n  semroute init buckets --pack storage\n  \
                        semroute init my-router --ci github")]
pub struct Args {
    /// The folder to fill. No file in it is overwritten
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The catalog to start from [default: starter]
    #[arg(long, value_name = "NAME")]
    #[arg(value_parser = PossibleValuesParser::new(store::pack_names()))]
    pack: Option<String>,
    /// Also write workflows that check pull requests and sign on merge. A folder that `init` has made gets only these
    #[arg(long, value_name = "SERVICE")]
    ci: Option<Ci>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Ci {
    Github,
}

pub fn run(Args { folder, pack, ci }: Args, global: &Global) -> anyhow::Result<()> {
    let workflows = ci.map(|Ci::Github| Workflows::plan(&folder)).transpose()?;
    let name = folder.to_string_lossy();
    let (mut json, mut paragraphs) = (json!({"path": name, "pack": null, "files": []}), Vec::new());
    if workflows.is_none() || pack.is_some() || !store::is_laid_out(&folder) {
        let pack = pack.as_deref().unwrap_or(STARTER_PACK);
        (json["files"], json["pack"]) = (json!(store::lay_out_pack(pack, &folder)?), json!(pack));
        paragraphs.push(about_pack(&name, pack));
    }
    if let Some(workflows) = workflows {
        let files: Vec<_> = workflows.write()?.into_iter().map(|file| file.to_string_lossy()).collect();
        json["workflows"] = json!(files);
        paragraphs.push(about_workflows(&workflows.name, &files));
    }
    global.print(&json, paragraphs.join("\n\n"))
}

fn about_workflows(name: &str, files: &[Cow<'_, str>]) -> String {
    format!(
        "Wrote the workflows:
  {}

Next:
  1. In both, set SEMROUTE_WHEEL to the URL of semroute's wheel, with its digest.
  2. On GitHub, make the environment {name}-signing, and limit it to the default branch.
  3. Give it board.key as the secret SEMROUTE_SIGNING_KEY, or use a key in Vault: see docs/ci.md.
  4. Commit, and run the workflow `{name} sign` once by hand, with `start`.
From then on it alone signs, and routers read its files from the branch {name}-signed.",
        files.iter().map(|file| printable(file)).collect::<Vec<_>>().join("\n  ")
    )
}

fn about_pack(name: &str, pack: &str) -> String {
    let look = match pack {
        STARTER_PACK => "semroute explain catalog/samples/web-order.json",
        _ => "cat catalog/README.md",
    };
    format!(
        "Made {name} from the pack `{pack}`:
  catalog/                  concepts, mappings and their tests
  catalog.snapshot.json     the catalog, signed: what the router obeys
  catalog.revocations.json  what is withdrawn: nothing yet
  board.key, board.pub      the key that signed both; keep board.key secret
  semroute.yaml             brokers, inputs and routes

Try next:
  cd {quoted}
  {look}
  semroute run    # needs Kafka at localhost:9092, or set KAFKA_BROKERS

After you edit the catalog:
  semroute sign catalog --key board.key --out catalog.snapshot.json
Destructive routes need the revocation list renewed every week:
  semroute revoke catalog.snapshot.json --key board.key --out catalog.revocations.json",
        name = printable(name),
        quoted = printable(&for_shell(name)),
    )
}

pub(super) fn for_shell(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
