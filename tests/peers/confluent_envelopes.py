"""Structured CloudEvents through Confluent's JSON Schema serializer and deserializer.

`write BROKERS REGISTRY TOPIC` writes one event whose schema takes further members, and one whose schema does not.
`read REGISTRY TOPIC HEX...` prints what the deserializer, which validates, makes of each value.
"""

import json
import sys

from confluent_kafka import Producer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

match sys.argv[1:]:
    case ["write", brokers, url, topic]:
        producer, context = Producer({"bootstrap.servers": brokers}), SerializationContext(topic, MessageField.VALUE)
        for name in ["open", "closed"]:
            attributes = {"specversion": "1.0", "id": name, "source": "/shop", "type": "placed"}
            data = {"type": "object", "required": ["orderId"]}
            schema = {
                "$schema": "http://json-schema.org/draft-07/schema#",
                "title": f"{topic}.{name}",
                "type": "object",
                "properties": {**{attribute: {"type": "string"} for attribute in attributes}, "data": data},
                "additionalProperties": name == "open",
            }
            conf = {"subject.name.strategy": lambda _, title: title}
            serializer = JSONSerializer(json.dumps(schema), SchemaRegistryClient({"url": url}), conf=conf)
            producer.produce(topic, serializer({**attributes, "data": {"orderId": "o-1"}}, context))
        sys.exit(producer.flush(60))
    case ["read", url, topic, *values]:
        conf = {"subject.name.strategy": lambda _, title: title}
        deserializer = JSONDeserializer(None, schema_registry_client=SchemaRegistryClient({"url": url}), conf=conf)
        for value in values:
            print(json.dumps(deserializer(bytes.fromhex(value), SerializationContext(topic, MessageField.VALUE))))
