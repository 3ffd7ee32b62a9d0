//! A stand-in for Event Hubs: a proxy before Apache Kafka that offers only old calls, and refuses compressed records.

use std::{
    io::{self, Read, Write},
    net::{TcpListener, TcpStream},
    thread,
};

use crate::{
    run::numbered::{ids, unmapped},
    support::{Kafka, Record, Response, Service, StandIn, Workspace, eventually, order},
};

const PRODUCE: i16 = 0;
const METADATA: i16 = 3;
const FIND_COORDINATOR: i16 = 10;
const API_VERSIONS: i16 = 18;
const CREATE_TOPICS: i16 = 19;
const UNSUPPORTED_FOR_MESSAGE_FORMAT: i16 = 43;
/// Each call's key and highest version, as Event Hubs announced them before it had DescribeConfigs (32), and with
/// InitProducerId (22), which it has had since.
const CALLS: [(i16, i16); 16] = [
    (0, 5),
    (1, 6),
    (2, 2),
    (3, 5),
    (8, 3),
    (9, 3),
    (10, 1),
    (11, 2),
    (12, 1),
    (13, 1),
    (14, 1),
    (15, 1),
    (16, 1),
    (18, 3),
    (19, 2),
    (22, 1),
];

/// Gives its address. Its thread ends with the tests.
fn start(creates_topics: bool) -> String {
    let (listener, target) = (TcpListener::bind("127.0.0.1:0").unwrap(), Kafka::shared().brokers);
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let broker = TcpStream::connect(&target).unwrap();
            thread::spawn(move || serve(client, broker, creates_topics));
        }
    });
    address
}

fn read_frame(from: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    from.read_exact(&mut length)?;
    let mut frame = vec![0; u32::from_be_bytes(length) as usize];
    from.read_exact(&mut frame).map(|()| frame)
}

fn write_frame(to: &mut TcpStream, frame: &[u8]) -> io::Result<()> {
    to.write_all(&[&(frame.len() as u32).to_be_bytes(), frame].concat())
}

fn short(bytes: &[u8], at: usize) -> i16 {
    i16::from_be_bytes([bytes[at], bytes[at + 1]])
}

/// A broker answers a connection's requests in turn, and so does this.
fn serve(mut client: TcpStream, mut broker: TcpStream, creates_topics: bool) -> io::Result<()> {
    let place = |port: u16| [&b"127.0.0.1"[..], &i32::from(port).to_be_bytes()].concat();
    let (theirs, own) = (place(broker.peer_addr()?.port()), place(client.local_addr()?.port()));
    client.set_nodelay(true).and(broker.set_nodelay(true))?;
    loop {
        let request = read_frame(&mut client)?;
        let call = short(&request, 0);
        if let Some(refusal) = (call == PRODUCE).then(|| refuse_if_compressed(&request)).flatten() {
            write_frame(&mut client, &refusal)?;
            continue;
        }
        write_frame(&mut broker, &request)?;
        let mut answer = read_frame(&mut broker)?;
        match call {
            API_VERSIONS => answer = with_fewer_calls(&answer, creates_topics),
            METADATA | FIND_COORDINATOR => {
                if let Some(at) = memchr::memmem::find(&answer, &theirs) {
                    answer[at..at + own.len()].copy_from_slice(&own);
                }
            }
            _ => {}
        }
        write_frame(&mut client, &answer)?;
    }
}

/// In version 3, each call has its key, two versions and no tagged field.
fn with_fewer_calls(answer: &[u8], creates_topics: bool) -> Vec<u8> {
    let (head, count) = (&answer[..6], usize::from(answer[6]) - 1);
    assert!(count < 127, "the count takes one byte");
    let offered = |call: &[u8]| {
        let (key, highest) = CALLS.iter().find(|(key, _)| *key == short(call, 0))?;
        (creates_topics || *key != CREATE_TOPICS).then(|| [&call[..4], &highest.to_be_bytes(), &[0]].concat())
    };
    let calls: Vec<_> = answer[7..].chunks(7).take(count).filter_map(offered).collect();
    [head, &[calls.len() as u8 + 1], &calls.concat(), &[0; 5]].concat()
}

/// For version 5, and librdkafka's one partition in a request.
fn refuse_if_compressed(request: &[u8]) -> Option<Vec<u8>> {
    let after_text = |at: usize| at + 2 + short(request, at).max(0) as usize;
    // After the client's id come the transactional id, acks and the time-out.
    let topics = after_text(after_text(8)) + 6;
    let records = after_text(topics + 4) + 8;
    let codec = short(request, records + 4 + 21) & 7;
    let refusal = [
        &request[4..8],
        &request[topics..records],
        &UNSUPPORTED_FOR_MESSAGE_FORMAT.to_be_bytes(),
        &[0xff; 24],
        &[0; 4],
    ];
    (codec != 0).then(|| refusal.concat())
}

fn on_event_hubs(creates_topics: bool, properties: &str) -> (Kafka, Workspace) {
    let (kafka, workspace) = (Kafka::shared(), Workspace::orders());
    workspace.configure(&format!("kafka: {{brokers: '{}', properties: {{{properties}}}}}", start(creates_topics)));
    kafka.create_topic(&workspace.topic("in"), 1);
    (kafka, workspace)
}

/// librdkafka sends a batch as it is unless compressing makes it smaller.
fn compressible(input: &str, number: usize) -> Record {
    order(input, number).header("padding", "x".repeat(4000))
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_broker_without_settings_topic_ids_or_compression_routes_holds_releases_and_triggers() {
    let (kafka, workspace) = on_event_hubs(true, "sasl.username: $ConnectionString");
    let (input, output, hook) =
        (workspace.topic("in"), workspace.topic("out"), StandIn::start(|_| Response::new(204, "")));
    workspace.configure(&format!("triggers: [{{name: hook, route: placed, webhook: {{url: '{}'}}}}]", hook.url("/")));
    workspace
        .run(&["doctor"])
        .expect_text("the brokers do not tell whether they allow")
        .expect_text("Event Hubs is not asked");
    let mut service = workspace.start();
    kafka.produce(&[compressible(&input, 0), unmapped(&input, 1), Record::to(&input).value("broken")]);
    kafka.wait_for(&workspace.topic("dead-letter"), 1);
    kafka.wait_for(&workspace.topic("quarantine"), 1);
    assert_eq!(ids(&kafka.wait_for(&output, 1)), [0]);
    workspace.edit(
        "catalog/mappings.yaml",
        "type: com.example.order.placed",
        &format!("type: {}", unmapped(&input, 1).attribute("type").unwrap()),
    );
    workspace.sign();
    assert_eq!(ids(&kafka.wait_for(&output, 2)), [0, 1]);
    eventually("both calls", || hook.requests().len() == 2);
    kafka.wait_until_consumed(workspace.group(), &input);
    assert_eq!(service.get("/v1/status").json_body()["problems"].to_string(), "[]");
    service.stop();
    assert_eq!(kafka.topic_config(&workspace.topic("quarantine"), "cleanup.policy").unwrap(), "compact");
    assert!(
        service.log().contains("do not tell them. See to it that it has cleanup.policy=compact"),
        "{}",
        service.log()
    );
    assert_eq!(workspace.run(&["dead-letter", "list", "--json"]).json().len(), 1);
    workspace.run(&["dead-letter", "redrive"]);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_refused_codec_and_a_missing_call_are_named_with_their_remedies() {
    let (kafka, workspace) = on_event_hubs(false, "");
    let (input, remedy) = (workspace.topic("in"), "set `compression.type: none` in the cluster's `properties`");
    workspace
        .fail(&["run", "--until-end"])
        .expect_text("Create it with the service's own tools")
        .expect_text("cleanup.policy=compact");
    for name in ["out", "quarantine", "dead-letter", "audit", "state"] {
        kafka.create_topic(&workspace.topic(name), 1);
    }
    kafka.produce(&[compressible(&input, 0)]);
    let mut service = Service::spawn(&mut workspace.command(&["run"]));
    service.wait_for_log(remedy);
    eventually("the status to tell", || service.get("/v1/status").text().contains(remedy));
    service.terminate();
    assert_eq!(kafka.read(&workspace.topic("out")), []);

    workspace.edit("semroute.yaml", "properties: {", "properties: {compression.type: none");
    workspace.run(&["run", "--until-end"]);
    assert_eq!(ids(&kafka.read(&workspace.topic("out"))), [0]);
}
