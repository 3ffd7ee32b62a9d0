//! MCP servers, over Streamable HTTP or stdio, in the stateless revision or an earlier one.

use std::{
    error::Error,
    num::NonZeroU32,
    path::{Path, PathBuf},
    process::Stdio,
    sync::{Arc, Mutex},
    time::Duration,
};

use reqwest::StatusCode;
use rmcp::{
    RoleClient, ServiceError,
    model::{
        CallToolRequestParams, CallToolResponse, ClientConfig, Implementation, MetaObject, PaginatedRequestParams,
        ProtocolVersion, RequestMetaObject,
    },
    service::{ClientCacheConfig, ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService},
    transport::{
        StreamableHttpClientTransport, TokioChildProcess,
        streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError},
    },
};
use serde_json::{Map, Value};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::{ChildStderr, Command},
};

use super::{
    Call, Failure, MAX_TOOLS, Reply,
    call::MAX_ANSWER,
    mcp_http::{LoggedIn, status_of},
};
use crate::{capability::Tool, config::McpConfig, http_client::TargetClient, ids::excerpt, telemetry::Throttle};

const DECLARATION: &str = "org.semantic-capabilities/capability";
const IDEMPOTENCY_KEY: &str = "semroute/idempotencyKey";
const MAX_PAGES: usize = 1000;
const MAX_LISTED_BYTES: usize = 16 << 20;
/// Invalid request, invalid params, and a missing client capability.
const FINAL_CODES: [i64; 3] = [-32600, -32602, -32021];

type Session = RunningService<RoleClient, ClientConfig>;

pub struct Server {
    name: String,
    config: McpConfig,
    folder: PathBuf,
    client: TargetClient,
    /// Made by `list`, which precedes each call and never runs twice at once.
    session: Mutex<Option<Arc<Session>>>,
}

impl Server {
    pub fn new(name: &str, config: &McpConfig, folder: &Path, concurrency: NonZeroU32) -> anyhow::Result<Self> {
        Ok(Self {
            name: name.to_owned(),
            config: config.clone(),
            folder: std::path::absolute(folder)?,
            client: TargetClient::new(&config.tls, &config.auth, &config.headers, concurrency)?,
            session: Mutex::default(),
        })
    }

    pub async fn list(&self) -> Result<Vec<Tool>, Failure> {
        let open = self.session.lock().unwrap().clone().filter(|session| !session.is_transport_closed());
        let session = match open {
            Some(session) => session,
            None => Arc::new(self.connect().await?),
        };
        *self.session.lock().unwrap() = Some(session.clone());
        // After a failure or a time-out, the server may come back in another revision, or need starting again.
        let mut unless_listed = DropSessionGuard(Some(&self.session));
        let tools = list_pages(&session).await?;
        unless_listed.0 = None;
        Ok(tools)
    }

    async fn connect(&self) -> Result<Session, Failure> {
        let me = || ClientConfig::new(Default::default(), Implementation::new("semroute", env!("CARGO_PKG_VERSION")));
        let (preferred_versions, earlier) = (vec![ProtocolVersion::V_2026_07_28], ProtocolVersion::V_2025_11_25);
        let session = match &self.config.url {
            Some(url) => {
                // The trigger's `concurrency` is the limit that counts.
                let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                    .max_concurrent_requests(1 << 16)
                    .max_json_response_size(MAX_ANSWER)
                    .max_sse_event_size(MAX_ANSWER);
                let transport = StreamableHttpClientTransport::with_client(LoggedIn(self.client.clone()), config);
                let lifecycle = ClientLifecycleMode::Auto { preferred_versions, legacy_version: Some(earlier) };
                me().serve_with_lifecycle(transport, lifecycle).await
            }
            // `Auto` takes ten seconds of silence for an old server, and a new one that is merely slow to start then
            // gets both openings and never connects. Every server answers the handshake, if only with an error.
            None => {
                let old = me().with_protocol_version(earlier);
                match old.serve_with_lifecycle(self.spawn()?, ClientLifecycleMode::Initialize).await {
                    Err(_) => {
                        me().serve_with_lifecycle(self.spawn()?, ClientLifecycleMode::Discover { preferred_versions })
                            .await
                    }
                    connected => connected,
                }
            }
        };
        let session = session.map_err(connection_failure)?;
        session.set_response_cache_config(ClientCacheConfig::disabled()).await;
        Ok(session)
    }

    fn spawn(&self) -> Result<TokioChildProcess, Failure> {
        let (program, arguments) = self.config.command.split_first().expect("the config has a url or a command");
        let mut command = Command::new(if program.contains('/') { self.folder.join(program) } else { program.into() });
        command.args(arguments).current_dir(&self.folder).kill_on_drop(true);
        command.envs(self.config.env.iter().map(|(name, value)| (name, value.expose())));
        let (child, stderr) = TokioChildProcess::builder(command)
            .stderr(Stdio::piped())
            .max_line_length(MAX_ANSWER)
            .spawn()
            .map_err(|error| Failure::passing(format!("cannot start `{program}`: {error}")))?;
        if let Some(stderr) = stderr {
            tokio::spawn(log_lines(self.name.clone(), stderr));
        }
        Ok(child)
    }

    pub async fn call(&self, tool: &str, arguments: Map<String, Value>, call: &Call) -> Result<(), Failure> {
        let session = self.session.lock().unwrap().clone().filter(|session| !session.is_transport_closed());
        let Some(session) = session else { return Err(Failure::passing("the connection has closed")) };
        let meta = call.trace.iter().map(|(name, value)| (*name, value)).chain([(IDEMPOTENCY_KEY, &call.key)]);
        let mut params = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        params.meta = Some(RequestMetaObject(MetaObject(
            meta.map(|(name, value)| (name.into(), value.as_str().into())).collect(),
        )));
        match session.call_tool_once(params).await.map_err(failure)? {
            CallToolResponse::Complete(result) if result.is_error == Some(true) => {
                let text = result.content.iter().find_map(|part| part.as_text()).map_or("", |part| &part.text);
                let cause = format!("the tool reported an error: {}", excerpt(text));
                Err(Failure::Rejected { cause, reply: Reply::IsError, retry_after: None })
            }
            CallToolResponse::Complete(_) => Ok(()),
            _ => Err(Failure::refused("the tool did not finish: it asks for input, or answers with a task")),
        }
    }

    pub async fn close(&self) {
        let session = self.session.lock().unwrap().take().and_then(Arc::into_inner);
        if let Some(session) = session {
            let _ = tokio::time::timeout(Duration::from_secs(5), session.cancel()).await;
        }
    }
}

struct DropSessionGuard<'a>(Option<&'a Mutex<Option<Arc<Session>>>>);

impl Drop for DropSessionGuard<'_> {
    fn drop(&mut self) {
        if let Some(session) = self.0 {
            session.lock().unwrap().take();
        }
    }
}

/// rmcp's own walk bounds the pages, but not their sum.
async fn list_pages(session: &Session) -> Result<Vec<Tool>, Failure> {
    let (mut tools, mut cursor, mut bytes) = (Vec::new(), None, 0);
    for _ in 0..MAX_PAGES {
        let mut params = PaginatedRequestParams::default();
        params.cursor = cursor;
        let page = session.list_tools(Some(params)).await.map_err(failure)?;
        bytes += serde_json::to_vec(&page.tools).map_or(0, |json| json.len());
        tools.extend(page.tools.into_iter().map(|tool| {
            let declared = tool.meta.as_ref().and_then(|meta| meta.0.get(DECLARATION));
            let schema = Value::Object(Arc::unwrap_or_clone(tool.input_schema));
            Tool::new(&tool.name, tool.description.as_deref().unwrap_or_default(), schema, declared)
        }));
        if tools.len() > MAX_TOOLS || bytes > MAX_LISTED_BYTES {
            break;
        }
        cursor = page.next_cursor;
        if cursor.is_none() {
            return Ok(tools);
        }
    }
    Err(Failure::passing(format!("its list goes on past {MAX_PAGES} pages, {MAX_TOOLS} tools or 16 MiB")))
}

fn failure(error: ServiceError) -> Failure {
    match error {
        ServiceError::McpError(error) => Failure::of_rpc_error(error.code.0.into(), &error.message, &FINAL_CODES),
        ServiceError::TransportSend(error) => transport_failure(error.error),
        other => Failure::passing(excerpt(&other.to_string())),
    }
}

fn connection_failure(error: ClientInitializeError) -> Failure {
    match error {
        ClientInitializeError::TransportError { error, .. } => transport_failure(error.error),
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => connection_failure(*fallback),
        other => Failure::passing(excerpt(&other.to_string())),
    }
}

fn transport_failure(error: Box<dyn Error + Send + Sync>) -> Failure {
    match error.downcast::<StreamableHttpError<reqwest::Error>>().map(|error| *error) {
        Ok(StreamableHttpError::Client(error)) => Failure::of_request(error).into_passing(),
        // Why there is no OAuth token.
        Ok(StreamableHttpError::Io(error)) => Failure::passing(error.to_string()),
        Ok(error) => {
            let (retry_after, body) = match &error {
                StreamableHttpError::HttpStatus(http) => (http.retry_after.as_deref(), ""),
                StreamableHttpError::UnexpectedServerResponse(text) => {
                    (None, text.split_once(": ").unwrap_or_default().1)
                }
                _ => (None, ""),
            };
            match status_of(&error).and_then(|status| StatusCode::from_u16(status).ok()) {
                Some(status) => Failure::of_status(status, retry_after, body.as_bytes()),
                None => Failure::passing(excerpt(&error.to_string())),
            }
        }
        Err(other) => Failure::passing(excerpt(&other.to_string())),
    }
}

/// A program's standard error goes to the log, escaped, in lines of bounded length and number.
async fn log_lines(provider: String, stderr: ChildStderr) {
    const UNTHROTTLED_LINES: usize = 50;
    let (mut stderr, mut line, throttle) = (BufReader::new(stderr), Vec::new(), Throttle::default());
    for count in 0.. {
        line.clear();
        if !matches!((&mut stderr).take(4096).read_until(b'\n', &mut line).await, Ok(1..)) {
            return;
        }
        if count < UNTHROTTLED_LINES || throttle.admit("").is_some() {
            tracing::warn!(provider, "its program says: {}", excerpt(String::from_utf8_lossy(&line).trim_end()));
        }
    }
}
