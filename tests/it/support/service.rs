//! A running `semroute` that serves HTTP.

use std::ops::{Deref, DerefMut};
use std::process::Command;

use super::{Process, Request, Response, eventually, free_port, http};

pub struct Service {
    process: Process,
    pub address: String,
}

impl Service {
    /// Starts a workspace's command on a free port, without waiting for it.
    pub fn spawn(command: &mut Command) -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        Self { process: Process::spawn(command.env("TEST_LISTEN", &address)), address }
    }

    /// Starts a command at the same address, once the last has ended, and waits until it is ready.
    #[track_caller]
    pub fn start_again(&mut self, command: &mut Command) {
        self.process = Process::spawn(command.env("TEST_LISTEN", &self.address));
        self.wait_until_ready();
    }

    #[track_caller]
    pub fn wait_until_ready(&mut self) {
        eventually("semroute to be ready", || {
            assert!(self.is_running(), "semroute ended before it was ready");
            http::try_send(&Request::new("GET", &self.url("/readyz"))).is_ok_and(|answer| answer.status == 200)
        });
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Response {
        http::get(&self.url(path))
    }

    /// The sum of the samples that have this name and these labels; zero if there is none.
    #[track_caller]
    pub fn metric(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        let page = self.get("/metrics");
        assert_eq!(page.status, 200, "{}", page.text());
        let sample = |line: &str| {
            let (series, value) = line.rsplit_once(' ')?;
            let (found, rest) = series.split_once('{').unwrap_or((series, ""));
            let has = |(label, value): &(&str, &str)| format!(",{rest}").contains(&format!(",{label}=\"{value}\""));
            (found == name && labels.iter().all(has)).then(|| value.parse::<f64>().unwrap())
        };
        page.text().lines().filter_map(sample).sum()
    }

    /// Stops it with SIGTERM, after which it has to exit 0.
    #[track_caller]
    pub fn stop(&mut self) {
        let status = self.terminate();
        assert!(status.success(), "after SIGTERM, semroute ended with {status}");
    }
}

impl Deref for Service {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Service {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}
