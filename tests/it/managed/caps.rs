//! The limits of Confluent Cloud and MSK Serverless on new topics.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use super::broker::Broker;
use crate::support::{Record, Workspace, order};

const CAP: usize = 8 << 20;

/// No codec makes it smaller.
fn noise(bytes: usize) -> Vec<u8> {
    let mut noise = vec![0; bytes];
    fastrand::fill(&mut noise);
    noise
}

pub fn an_input_at_the_cap_starts_and_loses_nothing(broker: &Broker) {
    for service in ["confluent", "serverless"] {
        let (kafka, workspace) = (&broker.kafka, Workspace::orders());
        workspace.configure(&format!(
            "kafka: {{brokers: '{}'}}\nworkers: 1\ngroup: $PREFIX.{service}\n\
             routes: [{{name: placed, concept: 'shop:event/order-placed', topic: $PREFIX.{service}.out}}]",
            kafka.brokers
        ));
        let (input, own) = (workspace.topic("in"), |name: &str| workspace.topic(&format!("{service}.{name}")));
        kafka.create_topic_with(&input, 1, &[("max.message.bytes", &CAP.to_string()), ("retention.ms", "9000000000")]);
        let (mut large, warning) = (order(&input, 1).json(), "so an entry that does not fit stops its partition");
        large["data"]["note"] = json!(BASE64_STANDARD.encode(noise((CAP - (64 << 10)) / 4 * 3)));
        let broken = noise(CAP - (64 << 10));
        kafka.produce(&[Record::event(&input, large.clone()), Record::to(&input).value(broken.clone())]);
        workspace.run(&["doctor"]).expect_text(warning);

        let mut router = workspace.start();
        assert_eq!(kafka.wait_for(&own("out"), 1)[0].data(), large["data"]);
        assert!(kafka.wait_for(&own("dead-letter"), 1)[0].value == Some(broken));
        for topic in ["out", "quarantine", "dead-letter"] {
            assert_eq!(kafka.topic_config(&own(topic), "max.message.bytes"), Some(CAP.to_string()), "{topic}");
        }
        assert_eq!(kafka.topic_config(&own("out"), "retention.ms").unwrap(), "9000000000");
        assert_eq!(kafka.topic_config(&own("state"), "cleanup.policy").unwrap(), "compact");
        assert!(router.log().contains(warning), "{}", router.log());
        let dropped = "in place of max.compaction.lag.ms=86400000: cannot create the topic";
        assert_eq!(router.log().contains(dropped), service == "serverless", "{}", router.log());

        if service == "confluent" {
            // With an entry's headers, this one fits no topic that the cluster can have.
            kafka.wait_until_consumed(&workspace.topic(service), &input);
            kafka.produce(&[Record::to(&input).value(noise(CAP - 100)), order(&input, 2)]);
            router.wait_for_log("stops at offset 2");
            router.stop();
            assert_eq!(kafka.committed(&workspace.topic(service), &input), [Some(2)]);
        }
    }
}
