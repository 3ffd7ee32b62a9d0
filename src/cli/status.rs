use std::{
    fmt::Write as _,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    time::Duration,
};

use anyhow::{Context as _, anyhow, bail, ensure};
use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::{Global, Reported};
use crate::{
    config::{Auth, HttpSetting, Secret, shown_url},
    health::{Problem, Severity},
    http_client::{http_client, read_body, request_error},
    ids::printable,
};

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_BYTES: usize = 64 << 20;
const TOKEN_VARIABLE: &str = "SEMROUTE_TOKEN";

/// Ask a running instance what is wrong, and what would mend it
///
/// It asks at the config's `http.listen`, with its `http.token`. It exits 1 if a problem is critical, or the instance
/// does not answer.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  semroute status\n  SEMROUTE_TOKEN=… semroute status --url https://router-2.internal/"
)]
pub struct Args {
    /// Ask the instance whose console is here, and read no config. The token is then that of $SEMROUTE_TOKEN
    #[arg(long)]
    url: Option<Url>,
}

/// The part of `/v1/status` that is printed as text.
#[derive(Deserialize)]
struct Status {
    version: String,
    group: String,
    routing: bool,
    problems: Vec<Problem>,
    partitions: Vec<Value>,
    lag: Option<i64>,
    warnings: Vec<String>,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let (mut url, token) = match args.url {
        Some(url) => (url, std::env::var(TOKEN_VARIABLE).ok().map(|token| Secret::from(token.trim()))),
        None => own_listener(global).context("cannot tell where the instance listens: name it with --url")?,
    };
    ensure!(matches!(url.scheme(), "http" | "https"), "--url starts with http:// or https://");
    url.path_segments_mut().expect("an http URL has a path").pop_if_empty().extend(["v1", "status"]);
    let shown = shown_url(url.as_str());
    let answer = global.runtime().block_on(ask(url, token)).with_context(|| format!("no status from {shown}"))?;
    let status = Status::deserialize(&answer).with_context(|| format!("{shown} gives no status with problems"))?;
    global.print(&answer, describe(&status)?)?;
    let is_critical = status.problems.iter().any(|problem| problem.severity == Severity::Critical);
    if is_critical { Err(Reported.into()) } else { Ok(()) }
}

fn own_listener(global: &Global) -> anyhow::Result<(Url, Option<Secret>)> {
    let http = HttpSetting::load(&global.config)?.0.context("the config says `http: false`")?;
    let mut address = http.listen.0;
    ensure!(address.port() != 0, "`http.listen` leaves the port to the system");
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { IpAddr::from(Ipv4Addr::LOCALHOST) } else { Ipv6Addr::LOCALHOST.into() });
    }
    Ok((format!("http://{address}/").parse()?, http.token))
}

async fn ask(url: Url, token: Option<Secret>) -> anyhow::Result<Value> {
    let auth = Auth { token, ..Auth::default() };
    let client = http_client(&Default::default(), &auth, &Default::default())?.timeout(TIMEOUT).build()?;
    let response = client.get(url).send().await.map_err(|error| match error.is_timeout() {
        true => anyhow!("the instance is unreachable: it has not answered within {TIMEOUT:?}"),
        false => anyhow!("the instance is unreachable: {}", request_error(error)),
    })?;
    let status = response.status();
    let body = serde_json::from_slice::<Value>(&read_body(response, MAX_BYTES).await?);
    let refusal = body.as_ref().ok().and_then(|body| body["error"]["message"].as_str()).map(printable);
    match (status, refusal) {
        (StatusCode::OK, _) => body.context("the answer is no JSON"),
        (StatusCode::UNAUTHORIZED, Some(why)) => bail!("{why}: it is `http.token`, or ${TOKEN_VARIABLE} with --url"),
        (_, Some(why)) => bail!("{why}"),
        (_, None) => bail!("the instance is unreachable: something else answers {status} in its place"),
    }
}

fn describe(status: &Status) -> Result<String, std::fmt::Error> {
    let state = match status.problems.len() {
        0 if status.routing => "routing, with no problem".to_owned(),
        0 => "serving, with no problem".to_owned(),
        1 => "1 problem".to_owned(),
        count => format!("{count} problems"),
    };
    let mut text = format!("{} (semroute {}): {state}", printable(&status.group), printable(&status.version));
    if status.routing {
        let lag = status.lag.map_or("unknown".to_owned(), |lag| lag.to_string());
        write!(text, "\nPartitions: {}. Lag: {lag}.", status.partitions.len())?;
    }
    for Problem { severity, code, cause, remedy, since, .. } in &status.problems {
        let since = since.as_ref().map(|time| format!(", since {}", printable(time))).unwrap_or_default();
        write!(text, "\n\n{}: {}{since}", severity.code(), printable(code))?;
        write!(text, "\n  {}\n  To mend it: {}", printable(cause), printable(remedy))?;
    }
    if !status.warnings.is_empty() {
        text += "\n\nIn the policy:";
        status.warnings.iter().try_for_each(|warning| write!(text, "\n  {}", printable(warning)))?;
    }
    Ok(text)
}
