//! A2A 1.0 agents, over JSON-RPC or HTTP+JSON.

use std::{num::NonZeroU32, time::Duration};

use openssl::pkey::{PKey, Public};
use reqwest::{RequestBuilder, StatusCode};
use serde_json::{Map, Value, json};
use url::{Origin, Url};

use super::{Call, Failure, Reply, call::fetch_json, card};
use crate::{
    capability::Tool,
    config::{A2aConfig, shown_url},
    http_client::TargetClient,
    ids::{Invalid, excerpt, invalid},
};

const EXTENSION: &str = "urn:semantic-capabilities:a2a-extension:1";
/// Invalid request or params, an unsupported operation or content type.
const FINAL_CODES: [i64; 4] = [-32600, -32602, -32004, -32005];
const TASK_NOT_FOUND: i64 = -32001;

pub struct Agent {
    client: TargetClient,
    card: Url,
    keys: Vec<PKey<Public>>,
    origins: Vec<Origin>,
}

/// Where and how its card says that it is called.
pub struct Interface {
    url: Url,
    json_rpc: bool,
    tenant: Option<String>,
}

impl Agent {
    pub fn new(config: &A2aConfig, concurrency: NonZeroU32) -> anyhow::Result<Self> {
        let mut card = Url::parse(&config.url)?;
        if !card.path().ends_with(".json") {
            card = below(&card, [".well-known", "agent-card.json"]);
        }
        let origins = config.origins.iter().chain([&config.url]).map(|url| Url::parse(url).map(|url| url.origin()));
        Ok(Self {
            client: TargetClient::new(&config.tls, &config.auth, &config.headers, concurrency)?,
            card,
            keys: config.card_keys.iter().map(card::read_key).collect::<Result<_, _>>()?,
            origins: origins.collect::<Result<_, _>>()?,
        })
    }

    pub async fn list(&self) -> Result<(Vec<Tool>, Interface), Failure> {
        let mut card =
            fetch_json(&self.client, self.client.http.get(self.card.clone()).header("a2a-version", "1.0")).await?;
        if !self.keys.is_empty() {
            card = card::verified(card, &self.keys).map_err(Failure::passing)?;
        }
        Ok((skills(&card), self.interface(&card).map_err(Failure::passing)?))
    }

    fn interface(&self, card: &Value) -> Result<Interface, Invalid> {
        let mut problem = Invalid::new("its card offers no JSONRPC or HTTP+JSON interface of version 1");
        for offered in elements(&card["supportedInterfaces"]) {
            let text = |key: &str| offered[key].as_str().unwrap_or_default();
            let usable = text("protocolVersion").split('.').next() == Some("1")
                && matches!(text("protocolBinding"), "JSONRPC" | "HTTP+JSON");
            match Url::parse(text("url")) {
                Ok(url) if usable && self.origins.contains(&url.origin()) => {
                    let tenant = Some(text("tenant").to_owned()).filter(|tenant| !tenant.is_empty());
                    return Ok(Interface { url, json_rpc: text("protocolBinding") == "JSONRPC", tenant });
                }
                Ok(url) if usable => {
                    let url = shown_url(url.as_str());
                    problem = invalid!("its card sends calls to {}, which is not among its `origins`", excerpt(&url));
                }
                _ => {}
            }
        }
        Err(problem)
    }

    /// Sends the arguments as a message, and follows the task to its end.
    pub async fn call(
        &self,
        interface: &Interface,
        skill: &str,
        arguments: Map<String, Value>,
        call: &Call,
    ) -> Result<(), Failure> {
        let begun = call.task.lock().unwrap().clone().filter(|(url, _)| url == interface.url.as_str());
        let mut task = match begun {
            Some((_, id)) => self.get_task(interface, &id, call).await?,
            None => match self.send(interface, skill, arguments, call).await? {
                Some(task) => task,
                None => return Ok(()),
            },
        };
        let mut pause = Duration::from_millis(20);
        loop {
            let (Some(id), Some(state)) = (task["id"].as_str(), task["status"]["state"].as_str()) else {
                return Err(Failure::garbled("a task", task.to_string().as_bytes()));
            };
            *call.task.lock().unwrap() = Some((interface.url.to_string(), id.to_owned()));
            let stopped = |how: &str| {
                let said = elements(&task["status"]["message"]["parts"]).find_map(|part| part["text"].as_str());
                let said = said.map(|text| format!(": {}", excerpt(text))).unwrap_or_default();
                format!("the task {how} in {}{said}", excerpt(state))
            };
            match state {
                "TASK_STATE_COMPLETED" => return Ok(()),
                "TASK_STATE_SUBMITTED" | "TASK_STATE_WORKING" | "TASK_STATE_UNSPECIFIED" => {}
                // The agent gets the credential by another way, and goes on unasked. Ending the attempt puts what it
                // needs into the log, and the next attempt looks at the same task.
                "TASK_STATE_AUTH_REQUIRED" => return Err(Failure::passing(stopped("waits"))),
                _ => return Err(Failure::refused(stopped("stopped"))),
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_secs(2));
            task = self.get_task(interface, id, call).await?;
        }
    }

    /// Gives the task, or none if the agent answers with a message.
    async fn send(
        &self,
        interface: &Interface,
        skill: &str,
        arguments: Map<String, Value>,
        call: &Call,
    ) -> Result<Option<Value>, Failure> {
        if let Some((name, _)) = arguments.iter().find(|(_, value)| outgrows_a_double(value)) {
            return Err(Failure::refused(format!(
                "`{}` holds an integer beyond 2^53, which A2A rounds",
                excerpt(name)
            )));
        }
        // Asking for the task at once means that a time-out leaves us with its id.
        let params = json!({
            "message": {
                "messageId": call.key,
                "role": "ROLE_USER",
                "parts": [{"data": arguments, "mediaType": "application/json"}],
                "extensions": [EXTENSION],
                "metadata": {EXTENSION: {"skill": skill}},
            },
            "configuration": {"returnImmediately": true},
        });
        let mut reply = match interface.json_rpc {
            true => self.rpc(interface, "SendMessage", params, call).await?,
            false => self.ask(self.client.http.post(interface.rest(&["message:send"])).json(&params), call).await?,
        };
        match reply.get_mut("task").map(Value::take) {
            Some(task) if task.is_object() => Ok(Some(task)),
            _ if reply["message"].is_object() => Ok(None),
            _ => Err(Failure::garbled("a task or a message", reply.to_string().as_bytes())),
        }
    }

    async fn get_task(&self, interface: &Interface, id: &str, call: &Call) -> Result<Value, Failure> {
        let mut task = match interface.json_rpc {
            true => self.rpc(interface, "GetTask", json!({"id": id, "historyLength": 0}), call).await,
            false => self.ask(self.client.http.get(interface.rest(&["tasks", id])), call).await,
        };
        // A look at the task that fails says nothing of the event, so the trigger's `final` does not apply to it.
        if let Err(Failure::Passing { reply, .. }) = &mut task
            && reply.take() == Some(Reply::Status(StatusCode::NOT_FOUND))
            && !interface.json_rpc
        {
            forget_task(call);
        }
        task
    }

    async fn rpc(&self, interface: &Interface, method: &str, mut params: Value, call: &Call) -> Result<Value, Failure> {
        if let Some(tenant) = &interface.tenant {
            params["tenant"] = tenant.as_str().into();
        }
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let mut reply = self.ask(self.client.http.post(interface.url.clone()).json(&request), call).await?;
        if let Some(code) = reply["error"]["code"].as_i64() {
            if code == TASK_NOT_FOUND {
                forget_task(call);
            }
            return Err(Failure::of_rpc_error(code, reply["error"]["message"].as_str().unwrap_or(""), &FINAL_CODES));
        }
        match reply["result"].is_object() {
            true => Ok(reply["result"].take()),
            false => Err(Failure::garbled("JSON-RPC", reply.to_string().as_bytes())),
        }
    }

    async fn ask(&self, request: RequestBuilder, call: &Call) -> Result<Value, Failure> {
        fetch_json(
            &self.client,
            call.add_headers(request).header("a2a-version", "1.0").header("a2a-extensions", EXTENSION),
        )
        .await
    }
}

/// An agent that has lost the task gets the message again.
fn forget_task(call: &Call) {
    *call.task.lock().unwrap() = None;
}

impl Interface {
    fn rest(&self, path: &[&str]) -> Url {
        below(&self.url, self.tenant.as_deref().into_iter().chain(path.iter().copied()))
    }
}

fn below<'a>(base: &Url, path: impl IntoIterator<Item = &'a str>) -> Url {
    let mut url = base.clone();
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.pop_if_empty().extend(path);
    }
    url
}

fn elements(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A skill has no input schema of its own, so that stands beside its signature.
fn skills(card: &Value) -> Vec<Tool> {
    let extension = elements(&card["capabilities"]["extensions"]).find(|extension| extension["uri"] == EXTENSION);
    let params = extension.map_or(&Value::Null, |extension| &extension["params"]);
    let only_skill = elements(&card["skills"]).count() == 1;
    let tools = elements(&card["skills"]).filter_map(|skill| {
        let id = skill["id"].as_str()?;
        let stated = (params["skills"].get(id))
            .or(skill.get("semanticCapability"))
            .or(Some(params).filter(|params| only_skill && params.get("action").is_some()));
        let schema = stated.and_then(|stated| stated.get("inputSchema")).cloned().unwrap_or(json!({"type": "object"}));
        let declared = stated.filter(|stated| stated.get("action").is_some());
        Some(Tool::new(id, skill["description"].as_str().unwrap_or_default(), schema, declared))
    });
    tools.collect()
}

fn outgrows_a_double(value: &Value) -> bool {
    match value {
        Value::Number(number) => number.as_i128().is_some_and(|integer| integer.abs() > 1 << 53),
        Value::Array(elements) => elements.iter().any(outgrows_a_double),
        Value::Object(members) => members.values().any(outgrows_a_double),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_card_cannot_send_calls_to_another_origin() {
        let card = json!({"supportedInterfaces": [
            {"url": "http://127.0.0.1:1/grpc", "protocolBinding": "GRPC", "protocolVersion": "1.0"},
            {"url": "http://127.0.0.1:2/v1/", "protocolBinding": "HTTP+JSON", "protocolVersion": "1.0", "tenant": "a/b"},
        ]});
        let agent = |config| Agent::new(&serde_json::from_value(config).unwrap(), NonZeroU32::MIN).unwrap();
        let refusal = agent(json!({"url": "http://127.0.0.1:1"})).interface(&card).err().unwrap();
        assert!(refusal.contains("not among its `origins`"), "{refusal}");
        let allowed = agent(json!({"url": "http://127.0.0.1:1", "origins": ["http://127.0.0.1:2"]})).interface(&card);
        assert_eq!(allowed.unwrap().rest(&["message:send"]).as_str(), "http://127.0.0.1:2/v1/a%2Fb/message:send");
    }

    #[test]
    fn bare_params_describe_a_skill_only_if_there_is_one() {
        let signature = json!({"action": "urn:a", "object": "urn:o"});
        let declared = |skills: Value| {
            let card =
                json!({"skills": skills, "capabilities": {"extensions": [{"uri": EXTENSION, "params": signature}]}});
            super::skills(&card).iter().map(|tool| tool.declared.is_some()).collect::<Vec<_>>()
        };
        assert_eq!(declared(json!([{"id": "a"}])), [true]);
        assert_eq!(declared(json!([{"id": "a"}, {"id": "b", "semanticCapability": signature}])), [false, true]);
    }
}
