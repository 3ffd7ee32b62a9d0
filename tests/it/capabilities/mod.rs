//! Capability triggers, against servers built on the official SDKs.

mod answers;
mod choosing;
mod faults;
mod logins;
mod page;
mod retractions;
mod sharing;

use serde_json::{Value, json};

use crate::support::{Kafka, Process, Record, Service, Workspace, eventually, free_port, python, setting};

const TRACE: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

const CONFIG: &str = r#"
prefixes: {chat: "urn:example:chat:"}
inputs: [{topic: $PREFIX.in}]
authorities:
  - {id: "urn:example:chats", snapshot: messaging.snapshot.json, revocations: messaging.revocations.json, keys: [board.pub], defines: ["chat:*"]}
routes:
  - {name: closed, concept: "chat:event/closed", topic: $PREFIX.out, payload: normalized, key: property.chatId}
triggers:
  - name: tidy
    route: closed
    maxBackoff: 500ms
    capability:
      requires: {action: "chat:action/archive", object: "chat:entity/chat", excludes: ["chat:effect/erase"]}
      arguments: {note: {join: [{const: "closed: "}, property.chatId]}}
"#;

/// A catalog and a config whose one trigger archives each closed chat.
struct Chats {
    ws: Workspace,
    kafka: Kafka,
}

impl Chats {
    fn new() -> Self {
        let (ws, kafka) = (Workspace::new(), Kafka::shared());
        let concept = |id: &str| {
            let (kind, label) = id.split_once('/').unwrap();
            let (id, notation) = (format!("chat:{id}"), format!("{kind}.{label}"));
            json!({"id": id, "notation": notation, "kind": kind, "status": "stable", "labels": {"en": label}, "definition": {"en": id}})
        };
        let mut concepts = [
            "event/closed",
            "action/hide",
            "action/archive",
            "action/retain",
            "action/move",
            "entity/chat",
            "effect/erase",
            "property/id",
        ]
        .map(concept);
        concepts[0]["properties"] =
            json!({"chatId": {"type": "string", "required": true, "concept": "chat:property/id"}});
        concepts[1]["relations"] = json!({"closeMatch": ["chat:action/archive"]});
        let mapping = json!({
            "id": "closed", "match": {"type": "chat.closed"}, "concept": "chat:event/closed", "relation": "exactMatch",
            "bind": {"chatId": "data.thread"},
        });
        let catalog = json!({
            "authority": "urn:example:chats", "prefixes": {"chat": "urn:example:chat:"},
            "concepts": concepts, "mappings": [mapping],
        });
        ws.write("catalog/catalog.json", &catalog.to_string());
        ws.write("calls.jsonl", "");
        ws.configure(CONFIG);
        ws.run(&["keygen", "board"]);
        ws.sign();
        ws.revoke(&[]);
        kafka.create_topic(&ws.topic("in"), 1);
        Self { ws, kafka }
    }

    fn offer(&self, provider: &str, tools: &[Value]) {
        self.ws.write(&format!("{provider}.json"), &json!(tools).to_string());
    }

    /// Starts a server with no tools, and gives its entry for `providers`. `kind` is a peer and its further arguments.
    fn serve(&self, name: &str, kind: &[&str]) -> (Process, Value) {
        self.offer(name, &[]);
        let port = free_port();
        let mut command = python(kind[0]);
        let mut server =
            Process::spawn(command.args([name, &port.to_string()]).args(&kind[1..]).current_dir(self.ws.dir()));
        server.wait_for_port(port);
        let url = format!("http://127.0.0.1:{port}");
        let entry = match kind[0] {
            "mcp_server.py" => json!({"name": name, "mcp": {"url": format!("{url}/mcp")}}),
            "a2a_agent.py" => json!({"name": name, "a2a": {"url": url, "cardKeys": [format!("{name}.pub")]}}),
            _ => {
                json!({"name": name, "openapi": {"document": format!("{url}/openapi.json"), "url": format!("{url}/v1")}})
            }
        };
        (server, entry)
    }

    fn stdio(&self, name: &str, revisions: &str) -> Value {
        self.offer(name, &[]);
        let command = python("mcp_server.py");
        let env = command.get_envs().filter_map(|(name, value)| Some((name.to_str()?, value?.to_str()?)));
        let env: Value = env.chain([("PYTHONDONTWRITEBYTECODE", "")]).collect();
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/peers/mcp_server.py");
        json!({"name": name, "mcp": {"command": [json!(setting("PYTHON")), script, name, "stdio", revisions], "env": env}})
    }

    fn configure_providers(&self, entries: &[&Value], trust_declared: bool) {
        let mut entries = json!(entries);
        entries.as_array_mut().unwrap().iter_mut().for_each(|entry| entry["trustDeclared"] = trust_declared.into());
        self.ws.configure(&format!("providers: {entries}"));
    }

    /// Signs a record for each tool that `capability list` shows, saying what the tool says of itself.
    fn sign_all_listed(&self) {
        let record = |(number, tool): (usize, &Value)| {
            let mut record = tool["declared"].clone();
            record["id"] = format!("tool-{number}").into();
            record["tool"] = json!({"provider": tool["provider"], "name": tool["name"], "digest": tool["digest"]});
            record
        };
        let records: Vec<_> =
            self.ws.run(&["capability", "list", "--json"]).json().iter().enumerate().map(record).collect();
        self.ws.write("catalog/tools.json", &json!({"capabilities": records}).to_string());
        self.ws.sign();
    }

    fn close(&self, chat: &str) {
        let event = json!({
            "specversion": "1.0", "id": chat, "source": "/chat", "type": "chat.closed", "traceparent": TRACE,
            "data": {"thread": chat},
        });
        self.kafka.produce(&[Record::event(&self.ws.topic("in"), event)]);
    }

    fn calls(&self) -> Vec<Value> {
        let text = self.ws.read("calls.jsonl");
        text.split_inclusive('\n')
            .filter(|line| line.ends_with('\n'))
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    #[track_caller]
    fn wait_for_calls(&self, count: usize) -> Vec<Value> {
        eventually(&format!("{count} calls"), || Some(self.calls()).filter(|calls| calls.len() >= count))
    }
}

/// Every tool's description says "archive", whatever it does.
fn tool(name: &str, action: &str, parameter: &str) -> Value {
    let signature = json!({
        "action": format!("urn:example:chat:action/{action}"),
        "object": "urn:example:chat:entity/chat",
        "excludes": ["urn:example:chat:effect/erase"],
    });
    json!({"name": name, "description": "Archive a chat", "parameter": parameter, "signature": signature})
}

#[track_caller]
fn wait_for_reason(service: &Service, reason: &str) {
    eventually(reason, || service.metric("semroute_trigger_waiting", &[("reason", reason)]) >= 1.0);
}

#[track_caller]
fn wait_for_finished(service: &Service, count: usize) {
    eventually("the trigger to finish", || service.metric("semroute_trigger_events_total", &[]) >= count as f64);
}
