use super::*;
use crate::triggers::retractions::retraction;

#[test]
#[ignore = "needs Kafka and Python: run scripts/test"]
fn a_tool_is_called_with_a_retractions_data_on_a_route_that_is_not_normalized() {
    let chats = Chats::new();
    let (_mcp, crm) = chats.serve("crm", &["mcp_server.py"]);
    chats.configure_providers(&[&crm], true);
    chats.offer("crm", &[tool("keep", "retain", "id")]);
    chats.ws.configure(
        "routes: [{name: closed, concept: 'chat:event/closed', topic: $PREFIX.out}]
triggers:
  - name: restore
    route: closed
    on: retraction
    capability:
      requires: {action: 'chat:action/retain', object: 'chat:entity/chat'}
      arguments: {'chat:property/id': data.id, note: data.reason}",
    );
    let _service = chats.ws.start();
    chats.close("c1");
    let copies = chats.kafka.wait_for(&chats.ws.topic("out"), 1);
    chats.kafka.produce(&[retraction(&copies[0], "closed", &chats.ws.topic("out.retractions"))]);
    let call = &chats.wait_for_calls(1)[0];
    assert_eq!(
        (&call["tool"], &call["arguments"]),
        (&json!("crm/keep"), &json!({"id": "c1", "note": "other_concept"}))
    );
}
