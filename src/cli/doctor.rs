use serde_json::json;

use super::{Global, Reported};
use crate::{
    config::{Config, Span},
    doctor::{self, Finding, Verdict},
    ids::printable,
    telemetry,
};

/// Try the config against Kafka, the registries and the targets, and say what would fail. It writes nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  semroute doctor\n  semroute doctor -c prod.yaml --json")]
pub struct Args {
    /// How long each of its two rounds waits for a system
    #[arg(long, value_name = "DURATION", default_value = "20s", value_parser = timeout)]
    timeout: Span,
}

fn timeout(text: &str) -> Result<Span, String> {
    match text.parse::<Span>().map_err(|cause| cause.to_string())? {
        span if span.0.is_zero() => Err("nothing answers in no time".to_owned()),
        span => Ok(span),
    }
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let config = Config::load(&global.config)?;
    let progress = telemetry::progress("trying the config", None);
    let findings = doctor::examine(config, global.runtime().handle(), args.timeout.0);
    progress.finish_and_clear();
    let count = |result| findings.iter().filter(|finding| finding.result == result).count();
    let [failed, warnings, unchecked, passed] =
        [Verdict::Failed, Verdict::Warning, Verdict::Unchecked, Verdict::Ok].map(count);
    let printed = findings.iter().try_for_each(|finding| global.print(finding, describe(finding))).and_then(|()| {
        global.print(
            &json!({"ok": failed == 0, "failed": failed, "warnings": warnings, "unchecked": unchecked, "passed": passed}),
            format_args!("\n{failed} failed, {warnings} warning(s), {unchecked} not checked, {passed} ok"),
        )
    });
    // A reader that stops early must not turn a failure into a success.
    if failed > 0 { Err(Reported.into()) } else { printed }
}

fn describe(Finding { check, subject, result, detail, remedy }: &Finding) -> String {
    let result = match result {
        Verdict::Ok => "ok",
        Verdict::Unchecked => "not checked",
        Verdict::Warning => "warning",
        Verdict::Failed => "FAILED",
    };
    let check = format!("{check:?}").to_lowercase();
    let remedy = remedy.as_ref().map(|remedy| format!("\n{:23}To mend it: {}", "", printable(remedy)));
    format!("{result:13}{check:10}{}: {}{}", printable(subject), printable(detail), remedy.unwrap_or_default())
}
