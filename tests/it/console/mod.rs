//! The console, in headless Chromium. What is on screen is held against the topics, and against `semroute status`.

mod brokers;
mod entries;
mod order;
mod outages;
mod personal;
mod probation;
mod trust;
mod typed;
mod views;

use std::process::Command;

use crate::support::{Browser, Kafka, Output, Service, Workspace, eventually, run};

const BADGE: &str = "#instance .badge";
const BANNER: &str = "#problems .problem";

/// A router, and a browser on its console.
struct Watched<'a> {
    browser: Browser,
    service: Service,
    workspace: &'a Workspace,
}

impl<'a> Watched<'a> {
    fn start(workspace: &'a Workspace) -> Self {
        let service = workspace.start();
        Self { browser: Browser::at(&service.url("/")), service, workspace }
    }

    /// Starts it again at the same address, under the open page.
    fn restart(&mut self) {
        self.service.stop();
        self.service.start_again(&mut self.workspace.command(&["run"]));
    }

    fn status(&self, arguments: &[&str]) -> Output {
        run(self.workspace.command(&[&["status"], arguments].concat()).env("TEST_LISTEN", &self.service.address))
    }

    /// Waits until the banner, the badge, `semroute status` and the metrics all tell of a problem. Gives the banner's text.
    #[track_caller]
    fn tells(&self, severity: &str, code: &str, words: &str) -> String {
        let (status, problem) = eventually(&format!("{code} with {words:?} in the status and the metrics"), || {
            let status = self.status(&["--json"]);
            let is_it =
                |one: &&serde_json::Value| one["code"] == code && one["cause"].as_str().unwrap().contains(words);
            let problem = status.json()[0]["problems"].as_array().unwrap().iter().find(is_it)?.clone();
            let text = self.status(&[]).stdout;
            let is_told = text.contains(&format!(": {code}")) && text.contains(problem["remedy"].as_str().unwrap());
            let count = self
                .service
                .metric("semroute_problems", &[("code", code), ("severity", problem["severity"].as_str()?)]);
            (is_told && count >= 1.0).then_some((status, problem))
        });
        assert_eq!(problem["severity"], severity, "{problem}");
        let is_critical = status.json()[0]["severity"] == "critical";
        status.expect_status(is_critical.into());
        let banner = eventually(&format!("{words:?} in the banner"), || {
            let rows = self.browser.texts(&format!("{BANNER}[data-key^='{code} ']"));
            if rows.is_empty() && !self.browser.texts("#problems details:not([open]) summary").is_empty() {
                self.browser.click("#problems summary");
            }
            rows.into_iter().find(|text| text.contains(&words.replace('`', "")))
        });
        assert!(banner.starts_with(severity), "{banner}");
        assert_eq!(self.browser.texts(&format!("{BADGE}.good")), [""; 0]);
        self.browser.screenshot(code);
        banner
    }

    #[track_caller]
    fn is_well(&self) {
        self.browser.sees_only(&format!("{BADGE}.good"), &["routing"]);
        self.browser.sees_only(BANNER, &[]);
        eventually("no problem", || self.status(&[]).stdout.contains("routing, with no problem"));
    }

    /// Waits until the flow shows what the topics have: the route `placed`, the quarantine and the dead letters.
    #[track_caller]
    fn shows_what_the_topics_have(&self, kafka: &Kafka) -> [usize; 3] {
        let topic = |name| self.workspace.topic(name);
        self.browser.open("#flow");
        eventually("the screen to agree with the topics", || {
            let counts =
                [kafka.read(&topic("out")), kafka.live(&topic("quarantine")), kafka.read(&topic("dead-letter"))];
            let counts = counts.map(|records| records.len());
            let places = [total_of("route placed"), figure_of("Held now"), figure_of("Dead letters")];
            let shown = places.map(|place| self.browser.texts(&place).concat().replace(',', ""));
            (shown == counts.map(|count| count.to_string())).then_some(counts)
        })
    }

    /// Runs a command from the screen in a shell, with its placeholders filled in.
    #[track_caller]
    fn paste(&self, command: &str) -> Output {
        let filled = [("<CATALOG>", "catalog"), ("<KEY>", "board.key"), ("<SNAPSHOT>", "messaging.snapshot.json")];
        self.paste_as_it_is(&filled.iter().fold(command.to_owned(), |text, (name, value)| text.replace(name, value)))
    }

    fn paste_as_it_is(&self, command: &str) -> Output {
        let script = format!("semroute() {{ \"$0\" \"$@\"; }}; {command}");
        run(Command::new("bash")
            .args(["-c", &script, env!("CARGO_BIN_EXE_semroute")])
            .current_dir(self.workspace.dir()))
    }
}

fn tile(name: &str) -> String {
    format!(".tile[data-key='{name}']")
}

fn figure_of(name: &str) -> String {
    format!("{} strong", tile(name))
}

/// A box of the flow, such as `route placed`.
fn node(key: &str) -> String {
    format!("li[data-key='{key}'] .node")
}

fn total_of(key: &str) -> String {
    format!("{} .figures small", node(key))
}
