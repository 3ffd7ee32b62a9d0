//! Triggers that use one provider.

use std::path::Path;

use super::*;

#[test]
#[ignore = "needs Kafka and Python: run scripts/test"]
fn triggers_share_one_program_which_ends_with_the_last_of_them() {
    let chats = Chats::new();
    chats.configure_providers(&[&chats.stdio("crm", "both")], true);
    chats.offer("crm", &[tool("archive", "archive", "id")]);
    let set_triggers = |count: usize| {
        let capability = json!({"requires": {"action": "chat:action/archive", "object": "chat:entity/chat"}});
        let trigger = |number| json!({"name": format!("t{number}"), "route": "closed", "concurrency": number, "capability": capability});
        chats.ws.configure(&format!("triggers: {}", (1..=count).map(trigger).collect::<Value>()));
    };
    set_triggers(3);
    let mut service = chats.ws.start();
    chats.close("c1");
    chats.wait_for_calls(3);

    set_triggers(1);
    service.wait_for_log("trigger stopped");
    chats.close("c2");
    eventually("the second call", || chats.calls().iter().any(|call| call["arguments"]["id"] == "c2"));
    let pids = chats.ws.read("crm.pids");
    assert_eq!(pids.lines().count(), 1, "{pids}");

    set_triggers(0);
    eventually("the program to end", || !Path::new("/proc").join(pids.trim()).exists());
}
