//! Several tokens, each with a role.

mod config;
mod viewer;

const FULL: &str = "hunter2-full";
const VIEWER: &str = "hunter2-viewer";

/// The viewer comes first, so that nothing passes by taking the first token.
fn http_with_roles() -> String {
    format!(
        "http:
  listen: '${{TEST_LISTEN:-127.0.0.1:0}}'
  token:
    - {{name: dashboards, token: {VIEWER}, role: viewer}}
    - {{token: '${{UNSET_TOKEN:-{FULL}}}', role: full}}"
    )
}
