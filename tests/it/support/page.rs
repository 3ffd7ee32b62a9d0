//! Runs a page of the manual, so that its commands cannot go stale.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use super::process::send_signal;
use super::{Kafka, Output, Process, Workspace, repository, setting};

/// Runs the page's `sh` blocks in one shell in the workspace, where each command has to succeed.
/// A block with `title="FILE"` after its language is written to that file when it is reached.
/// `replacements` turn the page's addresses and topics into the test's own.
#[track_caller]
pub fn run_page(workspace: &Workspace, page: &str, replacements: &[(&str, &str)]) -> Output {
    let mut script = script_of(&std::fs::read_to_string(repository(page)).unwrap());
    assert!(!script.is_empty(), "{page} has no commands");
    for (old, new) in replacements {
        assert!(script.contains(old), "the commands of {page} lack {old:?}");
        script = script.replace(old, new);
    }
    workspace.write(".page.sh", &script);
    let bin = Path::new(env!("CARGO_BIN_EXE_semroute")).parent().unwrap();
    let path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
    let mut bash = Command::new("bash");
    bash.args(["-euxo", "pipefail", ".page.sh"]).current_dir(workspace.dir()).env("PATH", path).env("NO_COLOR", "1");
    let mut shell = Process::spawn(bash.process_group(0));
    let _background = Group(shell.id());
    shell.output().expect_status(0)
}

/// Runs a page that begins with `semroute init shop` and uses kcat, on the shared broker. Gives what it printed.
#[track_caller]
pub fn run_starter_page(workspace: &Workspace, page: &str, more_replacements: &[(&str, &str)]) -> String {
    let (kafka, kcat) = (Kafka::shared(), format!("{} ", setting("KCAT")));
    let [input, out] = ["shop.events", "orders.placed"].map(|name| workspace.topic(name));
    kafka.create_topic(&input, 1);
    let own_names = format!(
        "cd shop\nsed -i 's/^group: .*/group: {}\\nhttp: false/; s/topic: /&{0}./' semroute.yaml\nexport KAFKA_BROKERS={}\n",
        workspace.group(),
        kafka.brokers
    );
    let replacements = [
        ("localhost:9092", kafka.brokers.as_str()),
        ("shop.events", &input),
        ("orders.placed", &out),
        ("cd shop\n", &own_names),
        ("kcat ", &kcat),
    ];
    run_page(workspace, page, &[&replacements, more_replacements].concat()).stdout
}

/// Ends what the page left running in the background.
struct Group(u32);

impl Drop for Group {
    fn drop(&mut self) {
        send_signal("KILL", &format!("-{}", self.0));
    }
}

fn script_of(page: &str) -> String {
    let mut script = String::new();
    let mut lines = page.lines();
    while let Some(line) = lines.next() {
        let Some((indent, info)) = line.split_once("```").filter(|(indent, _)| indent.trim().is_empty()) else {
            continue;
        };
        let block = lines.by_ref().take_while(|line| line.trim() != "```");
        let body: String = block.flat_map(|line| [line.strip_prefix(indent).unwrap_or(line), "\n"]).collect();
        if let Some((_, file)) = info.split_once(" title=") {
            script += &format!("mkdir -p \"$(dirname {file})\"\ncat >{file} <<'END_OF_BLOCK'\n{body}END_OF_BLOCK\n");
        } else if info == "sh" {
            script += &body;
        }
    }
    script
}
