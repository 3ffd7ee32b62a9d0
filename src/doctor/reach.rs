//! Connects to a server and sends it no request. Some receivers take any request, of any method, for an event.

use std::{
    io::{ErrorKind, Read},
    net::TcpStream,
    time::{Duration, Instant},
};

use anyhow::{Context, anyhow, bail};
use hyper_util::client::proxy::matcher::Matcher;
use url::{Host, Url};

use super::{Finding, Subject};
use crate::config::{Tls, shown_url};

/// Under TLS 1.3, a server refuses a client's certificate only after the handshake has ended for the client.
const FOR_AN_ALERT: Duration = Duration::from_millis(500);

pub fn reach(subject: &Subject, url: &str, tls: &Tls, timeout: Duration) -> Finding {
    let shown = shown_url(url);
    if url.parse().is_ok_and(|uri| Matcher::from_system().intercept(&uri).is_some()) {
        return subject.unchecked(format!("calls to {shown} go through a proxy, which only a request would try"));
    }
    match connect(url, tls, timeout) {
        Ok(how) => subject.ok(format!("{shown} takes a connection{how}")),
        Err(error) => subject.failed(format!("{shown}: {error:#}"), "See that it runs, and mend its `url` or `tls`."),
    }
}

fn connect(url: &str, tls: &Tls, timeout: Duration) -> anyhow::Result<&'static str> {
    let (url, started) = (Url::parse(url)?, Instant::now());
    let left = || timeout.saturating_sub(started.elapsed()).max(Duration::from_millis(1));
    let addresses = url.socket_addrs(|| None).context("its host has no address")?;
    let mut connected = Err(anyhow!("its host has no address"));
    for (place, address) in addresses.iter().enumerate() {
        let share = left() / (addresses.len() - place) as u32;
        connected = connected.or_else(|_| TcpStream::connect_timeout(address, share).context("it takes no connection"));
    }
    let stream = connected?;
    if url.scheme() != "https" {
        return Ok("");
    }
    let host = match url.host() {
        Some(Host::Ipv6(address)) => address.to_string(),
        _ => url.host_str().unwrap_or_default().to_owned(),
    };
    stream.set_read_timeout(Some(left()))?;
    let mut secured = tls.connector()?.connect(&host, stream).map_err(|error| match error {
        native_tls::HandshakeError::Failure(cause) => anyhow!("TLS fails: {cause}"),
        native_tls::HandshakeError::WouldBlock(_) => anyhow!("it does not answer the TLS handshake"),
    })?;
    secured.get_ref().set_read_timeout(Some(FOR_AN_ALERT))?;
    match secured.read(&mut [0]) {
        Err(error) if !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
            bail!("TLS fails: {error}")
        }
        Ok(0) => bail!("it closes the connection after the TLS handshake, as for a client certificate that it refuses"),
        _ => Ok(", and TLS is verified"),
    }
}
