# Written by the first release with probation. The files last a century, and so does the probation of `placed`.
# `state-topic.json` has the state topic's records, by their names.
kafka: {brokers: "localhost:9092"}
stateDir: state
inputs: [{topic: in}]
authorities:
  - id: urn:example:registry:shop
    snapshot: snapshot.json
    keys: [sample.pub]
    defines: ["urn:example:shop:*"]
    probation: 36500d
routes:
  - {name: placed, concept: urn:example:shop:placed, topic: out}
