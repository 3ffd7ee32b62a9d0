//! What `docs/deploy.md` and `docs/install.md` offer, run without containers.

mod compose;
mod helm;
mod monitoring;
mod packages;
mod pod;
mod sidecar;

use serde_json::Value;

use crate::support::repository;

fn read(path: &str) -> String {
    std::fs::read_to_string(repository(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

/// The elements of a list, which may be absent.
fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}

/// Turns a container's addresses and paths into the test's own.
#[derive(Clone, Default)]
struct Moves(Vec<(String, String)>);

impl Moves {
    fn add(&mut self, from: impl ToString, to: impl ToString) {
        self.0.push((from.to_string(), to.to_string()));
    }

    /// In one pass, so that nothing is moved twice.
    fn apply(&self, mut rest: &str) -> String {
        let mut moved = String::new();
        while let Some(next) = rest.chars().next() {
            let is_inside_a_path = next == '/' && moved.ends_with(char::is_alphanumeric);
            let found = self.0.iter().find(|(from, _)| !is_inside_a_path && rest.starts_with(from));
            let (length, to) = found.map_or((next.len_utf8(), &rest[..next.len_utf8()]), |(from, to)| (from.len(), to));
            moved += to;
            rest = &rest[length..];
        }
        // Nothing in a test may listen beyond loopback.
        assert!(!moved.contains("0.0.0.0"), "an address is left in {moved}");
        moved
    }
}
