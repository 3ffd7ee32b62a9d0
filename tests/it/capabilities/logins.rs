//! Providers behind a gateway that asks for OAuth tokens.

use std::time::Duration;

use super::*;
use crate::support::Issuer;

#[test]
#[ignore = "needs Kafka and Python: run scripts/test"]
fn each_kind_of_provider_is_called_with_the_token_of_the_moment() {
    let (chats, issuer) = (Chats::new(), Issuer::start(Duration::from_secs(3600)));
    let kinds: [(&str, &[&str]); 3] = [
        ("mcp", &["mcp_server.py"]),
        ("a2a", &["a2a_agent.py", "JSONRPC", "EdDSA"]),
        ("openapi", &["openapi_service.py"]),
    ];
    let providers = kinds.map(|(kind, peer)| {
        let (server, entry) = chats.serve(kind, peer);
        let origin = url::Url::parse(entry[kind]["url"].as_str().unwrap()).unwrap().origin().ascii_serialization();
        let gateway = issuer.in_front_of(&origin);
        let mut entry: Value = entry.to_string().replace(&origin, &gateway.url("")).parse().unwrap();
        entry[kind]["auth"] = issuer.auth(Issuer::SECRET);
        if kind == "a2a" {
            // Its signed card names its own address.
            entry[kind]["origins"] = json!([origin]);
        }
        (server, gateway, entry)
    });
    chats.configure_providers(&providers.each_ref().map(|(.., entry)| entry), true);
    let service = chats.ws.start();
    for (number, (kind, _)) in kinds.into_iter().enumerate() {
        chats.offer(kind, &[tool("archive", "archive", "id")]);
        chats.close(&format!("c{number}"));
        wait_for_finished(&service, number + 1);
        chats.offer(kind, &[]);
        issuer.revoke_all();
    }
    assert_eq!(chats.calls().len(), 3);
    assert!(issuer.issued() >= 3 + 2, "one for each provider, and one more for each call after a revocation");
    assert!(!service.log().contains("access-token"));
}
