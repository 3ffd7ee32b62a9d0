//! Servers that offer tools: listing them, and calling one.

mod a2a;
mod call;
mod card;
mod mcp;
mod mcp_http;
mod openapi;
mod operation;
mod shared;
mod style;

use std::{
    collections::HashMap,
    num::NonZeroU32,
    path::Path,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::{Context, anyhow};
pub use call::{Answer, Call, Failure, Reply, within};
use serde_json::{Map, Value};
pub use shared::Lease;

use crate::{
    capability::Tool,
    config::{Config, ProviderConfig},
};

const LIST_TIMEOUT: Duration = Duration::from_secs(20);
/// A program may have to start first, and its launcher to download it.
const PROGRAM_LIST_TIMEOUT: Duration = Duration::from_secs(90);
/// However long an event has queued, the list that it is judged by is no older than this, plus `refresh`.
const MAX_LIST_AGE: Duration = Duration::from_secs(5);
/// A provider that has failed is left alone for this long.
const REST: Duration = Duration::from_millis(500);
const MAX_TOOLS: usize = 10_000;

pub struct Provider {
    pub config: ProviderConfig,
    connector: Connector,
    /// Held while listing, so that callers share one request.
    listing: tokio::sync::Mutex<()>,
    known: Mutex<Known>,
}

enum Connector {
    Mcp(Box<mcp::Server>),
    A2a(a2a::Agent),
    OpenApi(openapi::Service),
}

#[derive(Default)]
struct Known {
    /// The last list, and when it was asked for.
    listed: Option<(Instant, Arc<Listing>)>,
    /// The failure since then, and when it came.
    failed: Option<(Instant, Failure)>,
}

/// A provider's tools at one time.
pub struct Listing {
    pub tools: Vec<Tool>,
    addresses: Addresses,
}

/// Where each listed tool is called.
enum Addresses {
    Mcp,
    A2a(a2a::Interface),
    OpenApi(HashMap<String, operation::Operation>),
}

impl Listing {
    fn new(provider: &ProviderConfig, mut tools: Vec<Tool>, addresses: Addresses) -> Result<Arc<Self>, Failure> {
        if tools.len() > MAX_TOOLS {
            return Err(Failure::passing(format!("it lists more than {MAX_TOOLS} tools")));
        }
        let mut uses = HashMap::<String, usize>::new();
        for tool in &tools {
            *uses.entry(tool.name.clone()).or_default() += 1;
        }
        for tool in &mut tools {
            tool.provider.clone_from(&provider.name);
            tool.trusted = provider.trust_declared;
            if uses[&tool.name] > 1 {
                tool.flaw = Some("its provider lists another tool of the same name".into());
            }
        }
        Ok(Arc::new(Self { tools, addresses }))
    }
}

impl Provider {
    /// The config's providers, or those named, for a command. Nothing is contacted or started yet.
    pub fn all(config: &Config, only: Option<&[String]>) -> anyhow::Result<Vec<Arc<Self>>> {
        named(config, only).map(|provider| Self::new(provider, folder_of(config), NonZeroU32::MIN)).collect()
    }

    fn new(config: &ProviderConfig, folder: &Path, concurrency: NonZeroU32) -> anyhow::Result<Arc<Self>> {
        let connector = match (&config.mcp, &config.a2a, &config.openapi) {
            (Some(mcp), ..) => {
                mcp::Server::new(&config.name, mcp, folder, concurrency).map(Box::new).map(Connector::Mcp)
            }
            (_, Some(a2a), _) => a2a::Agent::new(a2a, concurrency).map(Connector::A2a),
            (.., Some(openapi)) => openapi::Service::new(openapi, folder, concurrency).map(Connector::OpenApi),
            _ => Err(anyhow!("it has none of `mcp`, `a2a` and `openapi`")),
        };
        let connector = connector.with_context(|| format!("provider `{}`", config.name))?;
        Ok(Arc::new(Self { config: config.clone(), connector, listing: Default::default(), known: Default::default() }))
    }

    /// Its tools, from a request made no earlier than `since`. The request goes on if the result is not awaited.
    pub fn list(self: &Arc<Self>, since: Instant) -> impl Future<Output = Result<Arc<Listing>, Failure>> + use<> {
        let provider = self.clone();
        let task = tokio::spawn(async move { provider.list_shared(since).await });
        async { task.await.unwrap_or_else(|error| Err(Failure::passing(error.to_string()))) }
    }

    async fn list_shared(&self, since: Instant) -> Result<Arc<Listing>, Failure> {
        let now = Instant::now();
        let since = now.checked_sub(MAX_LIST_AGE).map_or(since, |oldest| oldest.max(since));
        let reuse = self.config.refresh.map_or(Duration::ZERO, |span| span.0);
        let at_hand = || match &*self.known.lock().unwrap() {
            Known { listed: Some((asked, listing)), .. } if *asked + reuse >= since => Some(Ok(listing.clone())),
            Known { failed: Some((at, failure)), .. } if *at + rest_after(failure) >= now => Some(Err(failure.clone())),
            _ => None,
        };
        if let Some(result) = at_hand() {
            return result;
        }
        let _listing = self.listing.lock().await;
        if let Some(result) = at_hand() {
            return result;
        }
        let asked = Instant::now();
        let timeout = if self.config.is_program() { PROGRAM_LIST_TIMEOUT } else { LIST_TIMEOUT };
        let result = within(timeout, self.ask()).await.map_err(Failure::into_passing);
        let mut known = self.known.lock().unwrap();
        match &result {
            Ok(listing) => *known = Known { listed: Some((asked, listing.clone())), failed: None },
            Err(failure) => known.failed = Some((Instant::now(), failure.clone())),
        }
        result
    }

    async fn ask(&self) -> Result<Arc<Listing>, Failure> {
        match &self.connector {
            Connector::Mcp(server) => Listing::new(&self.config, server.list().await?, Addresses::Mcp),
            Connector::A2a(agent) => {
                let (tools, interface) = agent.list().await?;
                Listing::new(&self.config, tools, Addresses::A2a(interface))
            }
            Connector::OpenApi(service) => service.list(&self.config).await,
        }
    }

    /// What it last listed, if it has failed since.
    pub fn listed_before_failing(&self) -> Option<Arc<Listing>> {
        let known = self.known.lock().unwrap();
        known.failed.as_ref().and(known.listed.as_ref()).map(|(_, listing)| listing.clone())
    }

    /// Asks again in the background, unless that is under way.
    pub fn probe(self: &Arc<Self>) {
        if self.listing.try_lock().is_ok() {
            drop(self.list(Instant::now()));
        }
    }

    /// Calls a tool of a listing that this provider gave.
    pub async fn call(
        &self,
        (listing, tool): (&Listing, &str),
        arguments: Map<String, Value>,
        call: &Call,
    ) -> Result<(), Failure> {
        match (&self.connector, &listing.addresses) {
            (Connector::Mcp(server), _) => server.call(tool, arguments, call).await,
            (Connector::A2a(agent), Addresses::A2a(interface)) => agent.call(interface, tool, arguments, call).await,
            (Connector::OpenApi(service), Addresses::OpenApi(operations)) => {
                service.call(&operations[tool], arguments, call).await
            }
            _ => unreachable!("a provider lists only its own kind of address"),
        }
    }

    /// Asks again whatever `refresh` says.
    pub async fn list_now(self: &Arc<Self>) -> Result<Arc<Listing>, Failure> {
        self.list(Instant::now() + self.config.refresh.map_or(Duration::ZERO, |span| span.0)).await
    }

    /// Ends its session, and the program that it started.
    pub async fn close(&self) {
        if let Connector::Mcp(server) = &self.connector {
            server.close().await;
        }
    }
}

fn named<'c>(config: &'c Config, only: Option<&[String]>) -> impl Iterator<Item = &'c ProviderConfig> {
    config.providers.iter().filter(move |provider| only.is_none_or(|names| names.contains(&provider.name)))
}

fn folder_of(config: &Config) -> &Path {
    config.path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."))
}

fn rest_after(failure: &Failure) -> Duration {
    match failure {
        Failure::Passing { retry_after: Some(asked), .. } => REST.max(*asked),
        _ => REST,
    }
}
