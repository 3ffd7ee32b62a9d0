//! Connections, and the limits that keep slow or many clients from using the process up.

use std::{
    io,
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use arc_swap::ArcSwap;
use axum::{
    Router,
    body::{Body, HttpBody},
    extract::Request,
};
use futures_util::{StreamExt, stream};
use hyper::{
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    task::AbortHandle,
    time::{Instant, sleep, timeout, timeout_at},
};

use crate::stop::Stop;

/// Half of the usual limit on open files, which Kafka's sockets share.
const MAX_CONNECTIONS: usize = 512;
/// For the request line and the headers.
const MAX_HEAD_BYTES: usize = 64 * 1024;
/// How much more is read, and thrown away, of a request whose head was too large.
const MAX_DISCARDED_BYTES: u64 = 32 << 20;
/// A connection then takes no further request. This ends one whose client does not read, and spreads load again.
const MAX_AGE: Duration = Duration::from_secs(300);

/// An edit of `ingress` replaces it, also for connections that are open.
type App = Arc<ArcSwap<Router>>;
/// When a connection last began a request.
type LastUse = Mutex<Instant>;

pub async fn serve(listener: TcpListener, app: App, request_timeout: Duration, stop: Stop) {
    let mut open: Vec<(Weak<LastUse>, AbortHandle)> = Vec::new();
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = stop.raised() => return,
        };
        let Ok((socket, _)) = accepted.inspect_err(|error| tracing::warn!("cannot accept a connection: {error}"))
        else {
            sleep(Duration::from_secs(1)).await;
            continue;
        };
        if open.len() >= MAX_CONNECTIONS {
            open.retain(|(_, task)| !task.is_finished());
        }
        // The stalest makes room. Refusing the newest would let idle clients fail the probes.
        if open.len() >= MAX_CONNECTIONS {
            let last_use = |index: &usize| open[*index].0.upgrade().map(|at| *at.lock().unwrap());
            let stalest = (0..open.len()).min_by_key(last_use).unwrap_or_default();
            open.swap_remove(stalest).1.abort();
        }
        let last_use = Arc::new(Mutex::new(Instant::now()));
        let watched = Arc::downgrade(&last_use);
        open.push((
            watched,
            tokio::spawn(converse(socket, app.clone(), request_timeout, last_use, stop.clone())).abort_handle(),
        ));
    }
}

async fn converse(mut socket: TcpStream, app: App, request_timeout: Duration, last_use: Arc<LastUse>, stop: Stop) {
    let _ = socket.set_nodelay(true);
    let ended = answer_requests(&mut socket, app, request_timeout, last_use, stop).await;
    if ended.is_err_and(|error| error.is_parse_too_large()) {
        // Closing with input unread resets the connection, and a client that is still sending would miss its 431.
        let _ = socket.shutdown().await;
        let _ =
            timeout(request_timeout, tokio::io::copy(&mut socket.take(MAX_DISCARDED_BYTES), &mut tokio::io::sink()))
                .await;
    }
}

async fn answer_requests(
    socket: &mut TcpStream,
    app: App,
    request_timeout: Duration,
    last_use: Arc<LastUse>,
    stop: Stop,
) -> hyper::Result<()> {
    let service = service_fn(move |request: Request<Incoming>| {
        let now = Instant::now();
        *last_use.lock().unwrap() = now;
        TowerToHyperService::new(Router::clone(&app.load()))
            .call(request.map(|body| with_deadline(Body::new(body), now + request_timeout)))
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(request_timeout)
        .max_header_size(MAX_HEAD_BYTES)
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(socket), service);
    tokio::pin!(connection);
    tokio::select! {
        ended = &mut connection => return ended,
        () = sleep(MAX_AGE) => {}
        () = stop.raised() => {}
    }
    connection.as_mut().graceful_shutdown();
    timeout(MAX_AGE, connection).await.unwrap_or(Ok(()))
}

/// The body, which fails with `TimedOut` unless it has arrived by the deadline.
fn with_deadline(body: Body, deadline: Instant) -> Body {
    if body.is_end_stream() {
        return body;
    }
    Body::from_stream(stream::try_unfold(body.into_data_stream(), move |mut chunks| async move {
        let chunk = timeout_at(deadline, chunks.next()).await?.transpose().map_err(io::Error::other)?;
        Ok::<_, io::Error>(chunk.map(|chunk| (chunk, chunks)))
    }))
}
