//! `--signer vault:KEY`, against a real Vault.

use std::{path::Path, process::Command};

use base64::{Engine, prelude::BASE64_STANDARD};
use openssl::pkey::{Id, PKey};
use serde_json::{Value, json};

use super::{HEARTBEAT, assert_signs_as};
use crate::support::{
    Output, Process, Request, Response, StandIn, Workspace, certificate, eventually, free_port, http, run, run_page,
    setting,
};
use crate::trust::forge::*;

const ROOT_TOKEN: &str = "root-token-of-this-test";

/// A Vault in dev mode. Its second listener has TLS, and asks for a client certificate.
pub struct Vault {
    pub url: String,
    tls_url: String,
    /// It holds `ca.pem`, `client.pem` and `client.key`.
    home: Workspace,
    server: Process,
}

impl Vault {
    pub fn start() -> Self {
        let (home, ca) = (Workspace::new(), certificate("ca", None).unwrap());
        home.write_bytes("ca.pem", &ca.0.to_pem().unwrap());
        for name in ["server", "client"] {
            let (cert, key) = certificate(name, Some(&ca)).unwrap();
            home.write_bytes(&format!("{name}.pem"), &cert.to_pem().unwrap());
            home.write_bytes(&format!("{name}.key"), &key.private_key_to_pem_pkcs8().unwrap());
        }
        let [plain, tls] = [(); 2].map(|()| format!("127.0.0.1:{}", free_port()));
        let listener = json!({
            "address": tls, "tls_cert_file": "server.pem", "tls_key_file": "server.key",
            "tls_client_ca_file": "ca.pem", "tls_require_and_verify_client_cert": true,
        });
        home.write("vault.json", &json!({"disable_clustering": true, "listener": [{"tcp": listener}]}).to_string());
        let mut command = Command::new(setting("VAULT"));
        command.args(["server", "-dev", "-config=vault.json", "-dev-root-token-id", ROOT_TOKEN]);
        command.args(["-dev-listen-address", &plain]).current_dir(home.dir()).env_clear().env("HOME", home.dir());
        let mut server = Process::spawn(&mut command);
        server.wait_for_log("Root Token:");
        Self { url: format!("http://{plain}"), tls_url: format!("https://{tls}"), home, server }
    }

    /// Calls as the root: a GET if `body` is null, or else a POST.
    #[track_caller]
    pub fn call(&self, path: &str, body: Value) -> Value {
        let request = Request::new(if body.is_null() { "GET" } else { "POST" }, &format!("{}/v1/{path}", self.url));
        let response = http::send(&request.header("x-vault-token", ROOT_TOKEN).body(body.to_string()));
        assert!(response.status < 300, "{path}: {}", response.text());
        serde_json::from_slice(&response.body).unwrap_or_default()
    }

    /// Makes the key `board` on a new engine, and the least policy for it, named `signer`.
    pub fn make_key(&self, mount: &str) {
        self.call(&format!("sys/mounts/{mount}"), json!({"type": "transit"}));
        self.call(&format!("{mount}/keys/board"), json!({"type": "ed25519", "exportable": true}));
        let paths = json!({
            format!("{mount}/keys/board"): {"capabilities": ["read"]},
            format!("{mount}/sign/board"): {"capabilities": ["update"]},
        });
        self.call("sys/policies/acl/signer", json!({"policy": json!({"path": paths}).to_string()}));
    }

    pub fn token(&self, policy: &str, ttl: &str) -> String {
        let made = self.call("auth/token/create", json!({"policies": [policy], "ttl": ttl}));
        made["auth"]["client_token"].as_str().unwrap().to_owned()
    }
}

/// `semroute`, with the workspace for its home and no variable but these.
fn command(workspace: &Workspace, variables: &[(&str, &str)], words: &[&str]) -> Command {
    let mut command = workspace.command(words);
    command.env_clear().env("HOME", workspace.dir()).envs(variables.iter().copied());
    command
}

/// A `revoke` that has to fail with this message, show no token, and leave the list as it was.
#[track_caller]
fn refused(workspace: &Workspace, variables: &[(&str, &str)], more: &[&str], message: &str) -> Output {
    let before = workspace.read(LIST);
    let words = [&["revoke", SNAPSHOT, "--out", LIST, "--signer"], more].concat();
    let output = run(&mut command(workspace, variables, &words)).expect_status(1).expect_text(message);
    let mut tokens = variables.iter().filter(|(name, value)| *name == "VAULT_TOKEN" && !value.is_empty());
    assert!(!tokens.any(|(_, token)| output.stderr.contains(token)), "{}", output.stderr);
    assert_eq!(workspace.read(LIST), before);
    output
}

#[test]
#[ignore = "needs Vault: run scripts/test"]
fn the_manual_runs_as_written_and_a_router_takes_the_result() {
    let (vault, workspace) = (Vault::start(), Workspace::orders());
    for file in ["board.key", "board.pub"] {
        std::fs::remove_file(workspace.path(file)).unwrap();
    }
    let bin = Path::new(&setting("VAULT")).with_file_name("").display().to_string();
    let variables = format!("{} VAULT_TOKEN={ROOT_TOKEN} HOME=$PWD PATH=$PATH:{bin}", vault.url);
    run_page(&workspace, "docs/signers.md", &[("https://vault.example.com:8200", &variables)]);
    workspace.edit(
        "semroute.yaml",
        "[board.pub]",
        "[board.pub, security.pub]\n    threshold: 2\n    revocationKeys: [board.pub]",
    );
    workspace.run(&["check", "semroute.yaml"]);
    assert_eq!(fate(&workspace), "routed placed");
}

#[test]
#[ignore = "needs Vault: run scripts/test"]
fn vault_signs_as_the_key_does_and_a_rotation_or_an_outage_changes_no_key() {
    let (vault, workspace) = (Vault::start(), Workspace::orders());
    vault.make_key("teams/shop");
    let export = vault.call("teams/shop/export/signing-key/board/1", Value::Null);
    let seed = BASE64_STANDARD.decode(export["data"]["keys"]["1"].as_str().unwrap()).unwrap();
    let exported = PKey::private_key_from_raw_bytes(&seed[..32], Id::ED25519).unwrap();
    workspace.write_bytes("exported.key", &exported.private_key_to_pem_pkcs8().unwrap());

    let first_token = vault.token("signer", "1h");
    workspace.write(".vault-token", &format!("\u{feff}{first_token}\r\n"));
    let variables = [("VAULT_ADDR", &*format!("{}/", vault.url)), ("VAULT_TOKEN", "")];
    let with = |signer, words: &[&str]| command(&workspace, &variables, &[words, &["--signer", signer]].concat());
    let (unpinned, first, second) = ("vault:teams/shop/board", "vault:teams/shop/board@1", "vault:teams/shop/board@2");
    assert_eq!(run(&mut with(unpinned, &["keygen", "v1", "--json"])).expect_status(0).json()[0]["signer"], first);
    workspace.edit("semroute.yaml", "[board.pub]", "[v1.pub]\n    heartbeat: {file: heartbeat.json}");
    assert_signs_as(&workspace, "exported", |words| run(&mut with(unpinned, words)));
    workspace.run(&["check", "semroute.yaml"]);
    assert_eq!(fate(&workspace), "routed placed");

    let mut writer =
        Process::spawn(&mut with(unpinned, &["heartbeat", SNAPSHOT, "--out", HEARTBEAT, "--every", "100ms"]));
    writer.wait_for_log("Signed a heartbeat");
    let beats = || {
        for _ in 0..2 {
            let last = workspace.read(HEARTBEAT);
            eventually("another heartbeat", || workspace.read(HEARTBEAT) != last);
        }
    };
    vault.call("teams/shop/keys/board/rotate", json!({}));
    beats();
    assert_eq!(fate(&workspace), "routed placed");
    vault.call("auth/token/revoke", json!({"token": first_token}));
    writer.wait_for_log("the token has expired");
    workspace.write(".vault-token", &vault.token("signer", "1h"));
    beats();
    vault.call("sys/seal", json!({}));
    writer.wait_for_log("503 (Vault is sealed)");
    refused(&workspace, &variables, &[first], "Vault is sealed");
    let log = vault.server.log();
    vault.call("sys/unseal", json!({"key": log.lines().find_map(|line| line.strip_prefix("Unseal Key: ")).unwrap()}));
    beats();
    assert!(writer.terminate().success() && !writer.log().contains(&first_token));

    refused(&workspace, &variables, &[unpinned], "the key has been rotated");
    assert_signs_as(&workspace, "exported", |words| run(&mut with(first, words)));
    run(&mut with(second, &["keygen", "v2"])).expect_status(0).expect_text(second);
    for file in [SNAPSHOT, LIST] {
        run(&mut with(second, &["cosign", file])).expect_status(0);
    }
    let heartbeat = ["heartbeat", SNAPSHOT, "--out", HEARTBEAT];
    run(&mut with(second, &heartbeat)).expect_status(0).expect_text("see that routers list it");
    workspace.edit("semroute.yaml", "[v1.pub]", "[v2.pub]");
    assert_eq!(fate(&workspace), "routed placed");
    vault.call("teams/shop/keys/board/config", json!({"min_encryption_version": 2}));
    refused(&workspace, &variables, &[first], "does not sign with version 1 of the key, but with 2 to 2");
}

#[test]
#[ignore = "needs Vault: run scripts/test"]
fn each_refusal_of_vault_names_its_cause() {
    let (vault, workspace) = (Vault::start(), Workspace::orders());
    vault.make_key("transit");
    vault.call("transit/keys/aes", json!({}));
    vault.call("transit/keys/p256", json!({"type": "ecdsa-p256"}));
    vault.call("transit/keys/derived", json!({"type": "ed25519", "derived": true}));
    vault.call("sys/policies/acl/reader", json!({"policy": r#"path "transit/keys/*" { capabilities = ["read"] }"#}));
    let short_lived = vault.token("signer", "1s");
    let as_root = [("VAULT_ADDR", &*vault.url), ("VAULT_TOKEN", ROOT_TOKEN)];
    for (signer, message) in [
        ("vault:aes", "of type `aes256-gcm96`"),
        ("vault:p256", "of type `ecdsa-p256`"),
        ("vault:derived", "the key is derived"),
        ("vault:absent", "there is no `transit/keys/absent`"),
        ("vault:board?x", "there is no `transit/keys/board?x`"),
        ("vault:other/board", "no handler for route"),
        ("vault:board@0", "does not sign with version 0"),
        ("vault:board@2", "does not sign with version 2"),
        ("vault:board@latest", "a version is a number"),
        ("vault:../board", "write it as"),
        ("vault:", "write it as"),
    ] {
        refused(&workspace, &as_root, &[signer], message);
    }
    let with_token = |token| [("VAULT_ADDR", &*vault.url), ("VAULT_TOKEN", token)];
    let (reader, idle) = (vault.token("reader", "1h"), vault.token("default", "1h"));
    for (token, message) in [
        ("", "there is no token in VAULT_TOKEN or ~/.vault-token"),
        ("two\nlines", "holds a line break"),
        (&idle, "lacks `read` on `transit/keys/board`"),
        (&reader, "lacks `update` on `transit/sign/board`"),
    ] {
        refused(&workspace, &with_token(token), &["vault:board"], message);
    }

    let [ca, cert, key] =
        ["ca.pem", "client.pem", "client.key"].map(|file| vault.home.path(file).display().to_string());
    let tls = [
        ("VAULT_TOKEN", ROOT_TOKEN),
        ("VAULT_ADDR", &vault.tls_url),
        ("VAULT_CACERT", &ca),
        ("VAULT_CLIENT_CERT", &cert),
        ("VAULT_CLIENT_KEY", &key),
    ];
    for (given, message) in
        ["set VAULT_ADDR", "name its CA in VAULT_CACERT", "cannot ask Vault", "go together"].iter().enumerate()
    {
        refused(&workspace, &tls[..=given], &["vault:board"], message);
    }
    // More than Vault takes in one request, of which it gets only the manifest.
    let text = "word ".repeat(20_000);
    let concept = |n| {
        format!(
            "- {{id: shop:entity/e{n}, kind: entity, status: draft, labels: {{en: e{n}}}, definition: {{en: {text}}}}}\n"
        )
    };
    workspace.write("catalog/large.yaml", &format!("concepts:\n{}", (0..11).map(concept).collect::<String>()));
    run(&mut command(&workspace, &tls, &["sign", "catalog", "--out", SNAPSHOT, "--signer", "vault:board"]))
        .expect_status(0);
    assert!(workspace.read(SNAPSHOT).len() > 1 << 20);
    let long_list = ["vault:board", "--force", "a", "b", "c", "d", "e", "f", "g", "h", "--reason", &text];
    refused(&workspace, &as_root, &long_list, "needs a higher `max_json_string_value_length`");

    let cosign = ["cosign", LIST, "--signer", "vault:board"];
    eventually("the token to expire", || {
        !run(&mut command(&workspace, &with_token(&short_lived), &cosign)).status.success()
    });
    refused(&workspace, &with_token(&short_lived), &["vault:board"], "the token has expired");
}

/// Namespaces are a feature of Vault Enterprise, and the faults are those of something in Vault's place.
#[test]
fn the_namespace_is_sent_and_a_server_that_is_no_vault_gets_nothing_signed() {
    let (workspace, elsewhere) = (Workspace::orders(), StandIn::start(|_| Response::new(200, "")));
    let public = PKey::public_key_from_pem(workspace.read("board.pub").as_bytes()).unwrap().raw_public_key().unwrap();
    let key = json!({
        "type": "ed25519", "derived": false, "latest_version": 1, "min_encryption_version": 0,
        "keys": {"1": {"public_key": BASE64_STANDARD.encode(public)}},
        "signature": format!("vault:v1:{}", BASE64_STANDARD.encode([7; 64])),
    });
    let (location, (_release, released)) = (elsewhere.url("/"), std::sync::mpsc::channel::<()>());
    let released = std::sync::Mutex::new(released);
    let server = StandIn::start(move |request| match request.url.rsplit('/').next().unwrap() {
        "forged" => Response::json(200, json!({"data": key})),
        "page" => Response::new(200, "<html>Sign in</html>"),
        "list" => Response::json(200, json!([1])),
        "flood" => Response::new(200, vec![b' '; 17 << 20]),
        "moved" => Response::new(307, "").header("location", &location),
        "echo" => Response::json(400, json!({"errors": [format!("bad {:?}", request.header_text("x-vault-token"))]})),
        _ => Response::new(500, format!("{:?}", released.lock().unwrap().recv())),
    });
    let variables = [("VAULT_ADDR", &*server.url("")), ("VAULT_TOKEN", ROOT_TOKEN), ("VAULT_NAMESPACE", "admin/shop")];
    for (signer, message) in [
        (&["vault:forged"][..], "does not verify"),
        (&["vault:page"], "as a Transit engine does"),
        (&["vault:list"], "as a Transit engine does"),
        (&["vault:flood"], "larger than the limit"),
        (&["vault:moved"], "follows no redirect"),
        (&["vault:echo"], "answers 400 (bad"),
        (&["vault:silent", "--signer-timeout", "300ms"], "has not answered within 300ms"),
    ] {
        refused(&workspace, &variables, signer, message);
    }
    assert!(server.requests().iter().all(|request| request.header_text("x-vault-namespace") == Some("admin/shop")));
    assert!(elsewhere.requests().is_empty());
    refused(&workspace, &[("VAULT_ADDR", "localhost:1")], &["vault:board"], "VAULT_ADDR is no http or https URL");
}
