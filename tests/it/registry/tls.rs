//! A registry behind a private CA, which asks for a client certificate.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
};

use openssl::ssl::{SslAcceptor, SslMethod, SslVerifyMode};
use serde_json::json;

use crate::{payloads::shop::*, support::certificate};

#[test]
fn both_sides_have_to_prove_themselves() -> anyhow::Result<()> {
    let ca = certificate("ca", None)?;
    let (server, client) = (certificate("registry", Some(&ca))?, certificate("semroute", Some(&ca))?);
    let mut acceptor = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls())?;
    acceptor.set_certificate(&server.0)?;
    acceptor.set_private_key(&server.1)?;
    acceptor.cert_store_mut().add_cert(ca.0.clone())?;
    acceptor.set_verify(SslVerifyMode::PEER | SslVerifyMode::FAIL_IF_NO_PEER_CERT);
    let (acceptor, listener) = (acceptor.build(), TcpListener::bind("127.0.0.1:0")?);
    let url = format!("https://{}", listener.local_addr()?);
    let cases = [
        (json!({"cert": "client.pem", "key": "client.key"}), "waiting"),
        (json!({"ca": "ca.pem"}), "waiting"),
        (json!({"ca": "ca.pem", "cert": "client.pem", "key": "client.key"}), "routed"),
    ];
    std::thread::spawn(move || {
        // It ends with the first request that gets through.
        let mut stream = listener.incoming().flatten().find_map(|socket| acceptor.accept(socket).ok()).unwrap();
        BufReader::new(&mut stream).lines().map_while(Result::ok).find(String::is_empty);
        let body = json!({"schema": ORDER}).to_string();
        write!(stream, "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
    });
    let workspace = shop(json!({}));
    workspace.write_bytes("ca.pem", &ca.0.to_pem()?);
    workspace.write_bytes("client.pem", &client.0.to_pem()?);
    workspace.write_bytes("client.key", &client.1.private_key_to_pem_pkcs8()?);
    map(&workspace, json!({"placed": {}}));
    for (tls, outcome) in cases {
        workspace.configure(&format!("schemaRegistries: {}", json!({"main": {"url": url, "tls": tls}})));
        let decision = workspace.explain(&[event(&workspace, "placed", framed(1, O_1))]).remove(0);
        assert_eq!(decision["outcome"], outcome, "{tls}: {decision}");
    }
    Ok(())
}
