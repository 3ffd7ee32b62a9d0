//! What `--fail-on` does once a command has printed its report.

use std::fmt::Write as _;

use anyhow::anyhow;
use clap::ValueEnum;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Global, Reported};
use crate::ids::printable;

/// As text. `--json` has all.
const MAX_SHOWN: usize = 20;

/// The changes that are of a kind that was asked for.
#[derive(Default)]
pub struct Gate {
    kinds: Vec<String>,
    /// Each as a line, and as an object.
    failed: Vec<(String, Value)>,
}

impl Gate {
    /// Each kind once, in the order of their declaration.
    pub fn kinds<Kind: ValueEnum + PartialEq>(asked: &[Kind]) -> impl Iterator<Item = &Kind> {
        Kind::value_variants().iter().filter(|kind| asked.contains(kind))
    }

    pub fn fail(&mut self, kind: &impl ValueEnum, line: &str, change: &impl Serialize) {
        let kind = kind.to_possible_value().expect("no kind is hidden").get_name().to_owned();
        let mut object = json!(change);
        object["kind"] = json!(kind);
        self.failed.push((format!("{kind}: {}", printable(line)), object));
        if !self.kinds.contains(&kind) {
            self.kinds.push(kind);
        }
    }

    /// An error that names the changes, if there are any. Standard output stays as it is without a gate.
    pub fn verdict(self, global: &Global) -> anyhow::Result<()> {
        let mut message = match self.failed.len() {
            0 => return Ok(()),
            1 => format!("1 change fails `--fail-on {}`", self.kinds.join(",")),
            count => format!("{count} changes fail `--fail-on {}`", self.kinds.join(",")),
        };
        if global.json {
            let failed: Vec<_> = self.failed.into_iter().map(|(_, object)| object).collect();
            eprintln!("{}", json!({"error": {"message": message, "failed": failed}}));
            return Err(Reported.into());
        }
        self.failed.iter().take(MAX_SHOWN).try_for_each(|(line, _)| write!(message, "\n  {line}"))?;
        if self.failed.len() > MAX_SHOWN {
            write!(message, "\n  and {} more: see --json", self.failed.len() - MAX_SHOWN)?;
        }
        Err(anyhow!(message))
    }
}
