use serde_json::json;

use super::*;

#[test]
#[ignore = "needs Kafka and Python: run scripts/test"]
fn only_the_tool_that_archives_is_called_whatever_its_name_and_provider() {
    let chats = Chats::new();
    let servers = [
        chats.serve("new", &["mcp_server.py"]),
        chats.serve("old", &["mcp_server.py", "old"]),
        chats.serve("rpc", &["a2a_agent.py", "JSONRPC", "ES256"]),
        chats.serve("rest", &["a2a_agent.py", "HTTP+JSON", "PS256"]),
        chats.serve("api", &["openapi_service.py"]),
    ];
    let stdio = [chats.stdio("stdio", "any"), chats.stdio("stateless", "new")];
    chats.configure_providers(&servers.iter().map(|(_, entry)| entry).chain(&stdio).collect::<Vec<_>>(), true);
    let look_alikes = [tool("archive", "retain", "id"), tool("archive_chat", "move", "id")];
    let providers = ["new", "old", "stdio", "stateless", "rpc", "rest", "api"];
    providers.iter().for_each(|provider| chats.offer(provider, &look_alikes));
    let mut service = chats.ws.start();

    for (number, provider) in providers.into_iter().enumerate() {
        let (name, parameter, chat) =
            (format!("archive{number}"), format!("chat{number}"), format!("../é {number}?a=b#"));
        chats.offer(provider, &[&look_alikes[..], &[tool(&name, "archive", &parameter)]].concat());
        chats.close(&chat);
        wait_for_finished(&service, number + 1);
        let calls = chats.calls();
        assert_eq!(calls.len(), number + 1, "{provider}: {calls:?}");
        assert_eq!(calls[number]["tool"], format!("{provider}/{name}"));
        assert_eq!(calls[number]["arguments"], json!({parameter: chat, "note": format!("closed: {chat}")}));
        assert_eq!(calls[number]["traceparent"], TRACE, "{provider}");
        chats.offer(provider, &look_alikes);
    }
    let revisions: Vec<_> = chats.calls()[..4].iter().map(|call| call["revision"].clone()).collect();
    assert_eq!(revisions, ["2026-07-28", "2025-11-25", "2025-11-25", "2026-07-28"]);
    assert_eq!(service.metric("semroute_trigger_events_total", &[("outcome", "delivered")]), 7.0);
    service.stop();
}

#[test]
#[ignore = "needs Kafka and Python: run scripts/test"]
fn with_no_match_a_close_one_or_two_nothing_is_called_and_the_reason_says_so() {
    let chats = Chats::new();
    let (_server, crm) = chats.serve("crm", &["mcp_server.py"]);
    chats.configure_providers(&[&crm], true);
    let mut erases = tool("archive", "archive", "id");
    erases["signature"]["risk"] = "destructive".into();
    chats.offer("crm", &[erases.clone()]);
    let mut service = chats.ws.start();
    chats.close("c1");

    for (tools, reason, words) in [
        (vec![erases], "semantic_capability_unsupported", "it is destructive, and the route only state-changing"),
        (vec![tool("archive", "hide", "id")], "semantic_mapping_inexact", "is only close"),
        (vec![tool("a", "archive", "id"), tool("b", "archive", "id")], "semantic_capability_ambiguous", "crm/a, crm/b"),
    ] {
        chats.offer("crm", &tools);
        wait_for_reason(&service, reason);
        service.wait_for_log(words);
        chats.ws.fail(&["capability", "match", "--trigger", "tidy"]).expect_text(reason).expect_text(words);
    }
    assert_eq!(chats.calls(), [] as [Value; 0]);

    chats.offer("crm", &[tool("a", "retain", "id"), tool("b", "archive", "id")]);
    assert_eq!(chats.wait_for_calls(1)[0]["tool"], "crm/b");
    let asked = ["capability", "match", "--json", "--action", "chat:action/retain", "--object", "chat:entity/chat"];
    let selection = &chats.ws.run(&asked).json()[0];
    assert_eq!(selection["chosen"]["tool"], "a");
    assert_eq!(selection["considered"][1]["verdict"], "different");
    chats.ws.fail(&[&asked[..], &["--conformance"]].concat()).expect_text("it has no conformance evidence");
}

#[test]
#[ignore = "needs Kafka and Python: run scripts/test"]
fn an_untrusted_provider_needs_a_signed_record_and_a_changed_tool_voids_it() {
    let chats = Chats::new();
    let ((_mcp, crm), (_api, api)) =
        (chats.serve("crm", &["mcp_server.py"]), chats.serve("api", &["openapi_service.py"]));
    chats.configure_providers(&[&crm, &api], false);
    let archives = tool("archive", "archive", "id");
    chats.offer("crm", &[tool("archive_all", "retain", "id"), archives.clone()]);
    chats.offer("api", &[tool("archive", "move", "id")]);
    let service = chats.ws.start();
    chats.close("c1");
    wait_for_reason(&service, "semantic_capability_unsupported");
    chats.ws.fail(&["capability", "match"]).expect_text("lacks `trustDeclared`");
    chats.sign_all_listed();
    wait_for_finished(&service, 1);

    for (number, (key, value)) in
        [("description", "Archive a chat, and erase it"), ("parameter", "all")].into_iter().enumerate()
    {
        let mut changed = archives.clone();
        changed[key] = value.into();
        chats.offer("crm", &[changed]);
        chats.close("c2");
        wait_for_reason(&service, "semantic_capability_unsupported");
        chats.ws.fail(&["capability", "match"]).expect_text("has changed since it was signed");
        assert_eq!(chats.calls().len(), number + 1);
        chats.offer("crm", std::slice::from_ref(&archives));
        wait_for_finished(&service, number + 2);
    }

    chats.offer("crm", &[]);
    chats.offer("api", &[tool("shelve", "archive", "chat")]);
    chats.close("c3");
    chats.sign_all_listed();
    let called: Vec<_> = chats.wait_for_calls(4).iter().map(|call| call["tool"].clone()).collect();
    assert_eq!(called, ["crm/archive", "crm/archive", "crm/archive", "api/shelve"]);
}

#[test]
#[ignore = "needs Kafka and Python: run scripts/test"]
fn a_tool_gets_the_span_of_its_call_and_waiting_for_one_makes_none() {
    let (chats, collector) = (Chats::new(), crate::traces::Collector::start());
    let (_server, entry) = chats.serve("api", &["openapi_service.py"]);
    chats.configure_providers(&[&entry], true);
    let mut service = Service::spawn(&mut collector.command(&chats.ws, &["run"]));
    service.wait_until_ready();
    chats.close("c-1");
    eventually("a wait", || service.metric("semroute_trigger_waiting", &[]) >= 1.0);
    chats.offer("api", &[tool("archive", "archive", "id")]);
    let (got, call) = (chats.wait_for_calls(1), collector.one("call tidy", "c-1"));
    call.expect(json!({"semroute.target": "tool", "semroute.outcome": "delivered"}));
    assert_eq!(got[0]["traceparent"], call.traceparent());
    assert_eq!(call.parents_traceparent(), collector.one("process", "c-1").traceparent());
}
