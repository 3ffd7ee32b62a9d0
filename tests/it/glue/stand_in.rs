//! `tests/peers/glue_registry.py`, and commands that can reach no AWS but that.

use std::{io::Write, process::Command};

use serde_json::{Value, json};

use crate::support::{Output, Process, Record, Workspace, free_port, http, python, run, run_with_input};

pub struct Glue {
    _process: Process,
    pub url: String,
}

impl Glue {
    pub fn start() -> Self {
        let port = free_port();
        let mut process = Process::spawn(python("glue_registry.py").arg(port.to_string()));
        process.wait_for_port(port);
        Self { _process: process, url: format!("http://127.0.0.1:{port}") }
    }

    /// Gives the stand-in's state after the changes.
    pub fn control(&self, changes: Value) -> Value {
        http::post(&format!("{}/control", self.url), &changes).json_body()
    }

    /// Stores the next version of an Avro schema, and gives its id.
    pub fn add(&self, registry: &str, name: &str, text: &str, status: &str) -> String {
        let version = json!({"registry": registry, "name": name, "format": "AVRO", "text": text, "status": status});
        let state = self.control(json!({"add": [version]}));
        state["versions"].as_array().unwrap().last().unwrap()["id"].as_str().unwrap().to_owned()
    }

    /// `KEY ACTION` of each call since this was last asked.
    pub fn take_calls(&self) -> Vec<String> {
        let calls = serde_json::from_value(self.control(json!({}))["calls"].take()).unwrap();
        self.control(json!({"calls": []}));
        calls
    }

    /// With no credentials but those of the workspace's file `aws-credentials`, which starts with a key that is valid.
    pub fn confine<'c>(&self, command: &'c mut Command, workspace: &Workspace) -> &'c mut Command {
        if !workspace.path("aws-credentials").exists() {
            log_in(workspace, "AKIAFIRST", "first-secret");
        }
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"AWS_")) {
            command.env_remove(name);
        }
        (command.env("AWS_EC2_METADATA_DISABLED", "true").env("AWS_ENDPOINT_URL", &self.url))
            .env("AWS_SHARED_CREDENTIALS_FILE", workspace.path("aws-credentials"))
            .env("AWS_CONFIG_FILE", workspace.path("aws-config"))
    }

    pub fn command(&self, workspace: &Workspace, arguments: &[&str]) -> Command {
        let mut command = workspace.command(arguments);
        self.confine(&mut command, workspace);
        command
    }

    #[track_caller]
    pub fn run(&self, workspace: &Workspace, arguments: &[&str]) -> Output {
        run(&mut self.command(workspace, arguments))
    }

    #[track_caller]
    pub fn explain(&self, workspace: &Workspace, records: &[Record]) -> Vec<Value> {
        explain(&mut self.command(workspace, &["explain", "--json"]), records)
    }
}

#[track_caller]
pub fn explain(command: &mut Command, records: &[Record]) -> Vec<Value> {
    let lines: String = records.iter().map(|record| format!("{}\n", record.to_json())).collect();
    run_with_input(command, lines).expect_status(0).json()
}

pub fn log_in(workspace: &Workspace, key: &str, secret: &str) {
    workspace
        .write("aws-credentials", &format!("[default]\naws_access_key_id={key}\naws_secret_access_key={secret}\n"));
}

/// The registry `main`, which is the stand-in's `shop`.
pub fn registries() -> Value {
    json!({"main": {"glue": {"registry": "shop", "region": "eu-west-1"}}})
}

pub fn plain(id: &str, body: &[u8]) -> Vec<u8> {
    [&[3, 0], &hex::decode(id.replace('-', "")).unwrap()[..], body].concat()
}

pub fn compressed(id: &str, body: &[u8]) -> Vec<u8> {
    let mut frame = plain(id, b"");
    frame[1] = 5;
    let mut packer = flate2::write::ZlibEncoder::new(frame, flate2::Compression::default());
    packer.write_all(body).unwrap();
    packer.finish().unwrap()
}
