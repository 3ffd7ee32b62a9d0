//! Probes, metrics, the API, the console and the ingress.

mod api;
mod console;
mod error;
mod guard;
mod ingress;
mod listener;
mod probes;
mod work_queue;

use std::{io, net::SocketAddr, sync::Arc};

use anyhow::Context as _;
use arc_swap::ArcSwap;
use axum::{Router, http::StatusCode, middleware};
use tokio::net::{TcpListener, TcpSocket};

#[cfg(any(test, feature = "fuzz"))]
pub use self::ingress::fuzz as webhook_fuzz;
pub use self::ingress::vet as vet_ingress;
use self::{error::ApiError, ingress::Ingress, work_queue::WorkQueues};
use crate::{
    config::{Config, HttpConfig},
    context::Context,
    health::Health,
    policy::Input,
};

/// What is being served.
pub struct Listener {
    pub address: SocketAddr,
    /// Each request is answered by the one of its moment.
    app: Arc<ArcSwap<Router>>,
    own: Router,
    ingress: Ingress,
}

impl Listener {
    /// Serves the ingress paths of the config in force. Requests under way end as they began.
    pub fn follow_ingress(&mut self, context: &Context) -> anyhow::Result<()> {
        // Ingress paths stand outside the guard: each has its own `verify`.
        self.app.store(Arc::new(self.ingress.routes(context)?.fallback_service(self.own.clone())));
        Ok(())
    }

    /// Tells the ingress that these inputs are being read.
    pub fn note_started(&self, inputs: &[Input]) {
        self.ingress.note_started(inputs);
    }
}

/// Binds the listener and serves in a task until `stop`. Gives none under `http: false`.
pub async fn start(context: &Context, health: &Health) -> anyhow::Result<Option<Listener>> {
    let Some(http) = &context.config.http.0 else { return Ok(None) };
    if let Some(problem) = http.problems().pop() {
        anyhow::bail!(problem.message);
    }
    let own = own_routes(context, http, health);
    let app = Arc::new(ArcSwap::from_pointee(own.clone()));
    let mut served = Listener { address: http.listen.0, app, own, ingress: Ingress::default() };
    if health.routing {
        served.follow_ingress(context)?;
    }
    let socket = TcpListener::bind(http.listen.0).await.with_context(|| cannot_listen(http))?;
    served.address = socket.local_addr()?;
    tokio::spawn(listener::serve(socket, served.app.clone(), http.timeout.0, context.stop.clone()));
    tracing::info!("serving HTTP at http://{}/", served.address);
    Ok(Some(served))
}

/// Fails where `start` would, without listening. A port that is in use passes: a router with this config may have it.
pub fn vet(config: &Config) -> anyhow::Result<()> {
    let Some(http) = &config.http.0 else { return Ok(()) };
    let bind = |address: SocketAddr| {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // So that a router which starts at this moment can still bind.
        socket.set_reuseaddr(true)?;
        socket.bind(address)
    };
    match bind(http.listen.0) {
        Err(error) if error.kind() != io::ErrorKind::AddrInUse => Err(error).with_context(|| cannot_listen(http)),
        _ => vet_ingress(config),
    }
}

fn cannot_listen(http: &HttpConfig) -> String {
    format!("cannot listen on {} (`http.listen`)", http.listen.0)
}

fn own_routes(context: &Context, http: &HttpConfig, health: &Health) -> Router {
    let queues = WorkQueues::new(health.routing);
    probes::routes(health, queues.clone())
        .merge(api::routes(context, health, queues))
        .merge(console::routes())
        .fallback(|| async {
            ApiError::new(StatusCode::NOT_FOUND, "not_found", "nothing is served at this path")
                .recover("/v1/openapi.json lists the paths.")
        })
        .method_not_allowed_fallback(|| async {
            ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", "this path does not take this method")
        })
        .layer(middleware::from_fn_with_state(Arc::new(http.clone()), guard::guard))
}
