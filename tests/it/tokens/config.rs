//! How `http.token` may be written.

use serde_json::json;

use super::*;
use crate::{
    api::serve,
    support::{Request, Workspace, http, run},
};

#[test]
fn a_wrong_list_is_told_with_its_line_and_no_token() {
    let first = "\n    - {token: hunter2, role: full}\n    - ";
    for (written, line, fault) in [
        (" []".to_owned(), 2, "the list of tokens is empty"),
        (" ''".into(), 2, "the token is empty"),
        (" {token: hunter2, role: full}".into(), 2, "one token, or a list"),
        (" [hunter2]".into(), 2, "a token with its role"),
        (format!("{first}{{token: hunter2, role: viewer}}"), 4, "entry 1 of this list has the same token"),
        (format!("{first}{{token: '${{UNSET_TOKEN:-hunter2}}', role: full}}"), 4, "has the same token"),
        (format!("{first}{{token: '${{UNSET_TOKEN:-}}', role: viewer}}"), 4, "the token is empty"),
        (format!("{first}{{token: 'hunter2 b', role: viewer}}"), 4, "printable ASCII"),
        (format!("{first}{{token: hunter2b}}"), 4, "`role` is missing"),
        (format!("{first}{{role: viewer}}"), 4, "`token` is missing"),
        (format!("{first}{{token: viewer, role: hunter2b}}"), 4, "write `viewer` or `full`"),
        (format!("{first}{{viewer: hunter2b}}"), 4, "unknown key"),
        (format!("{first}hunter2b: viewer"), 4, "unknown key"),
        (" {hunter2: viewer}".into(), 2, "one token, or a list"),
    ] {
        let workspace = Workspace::new();
        workspace.write("semroute.yaml", &format!("http:\n  token:{written}\nkafka: {{brokers: b}}\ngroup: g\n"));
        let output = workspace.fail(&["check"]).expect_text(&format!("semroute.yaml:{line}:")).expect_text(fault);
        assert!(!format!("{output:?}").contains("hunter2"), "{written}\n{}", output.stderr);
    }
}

#[test]
fn each_token_has_its_role_and_status_finds_one() {
    let workspace = Workspace::example();
    let only = |token: &str| format!("http: {{listen: '${{TEST_LISTEN}}', token: {token}}}");
    for (setting, roles) in [
        (http_with_roles(), vec![(VIEWER, "viewer", json!("dashboards")), (FULL, "full", json!(null))]),
        (only("007"), vec![("007", "full", json!(null))]),
        (only("[{token: 1.50, role: viewer}]"), vec![("1.50", "viewer", json!(null))]),
    ] {
        workspace.configure(&setting);
        let mut service = serve(&workspace);
        let access = |token: &str| {
            http::send(
                &Request::new("GET", &service.url("/v1/access")).header("authorization", &format!("Bearer {token}")),
            )
        };
        for (token, role, name) in roles {
            assert_eq!(access(token).json_body(), json!({"role": role, "name": name}));
        }
        for wrong in ["7", "1.5", "hunter2", "dashboards", "viewer", ""] {
            assert_eq!(access(wrong).status, 401, "{wrong}");
        }
        run(workspace.command(&["status"]).env("TEST_LISTEN", &service.address))
            .expect_status(0)
            .expect_text("serving, with no problem");
        service.stop();
        assert!(!service.log().contains("hunter2"));
    }
}
