"""Writes orders with no CloudEvents headers, to one topic for each format, with Confluent's serializers.

Arguments: brokers, registry URL, and a prefix for the topics. Keys are framed Avro.
"""

import json
import sys
from datetime import UTC, datetime

from confluent_kafka import Producer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

brokers, url, prefix = sys.argv[1:]
registry = SchemaRegistryClient({"url": url})
producer = Producer({"bootstrap.servers": brokers})
key_serializer = AvroSerializer(registry, '"string"')
AT = datetime(2025, 3, 9, 8, 15, 42, tzinfo=UTC)


def send(name, number, serialize, value, headers=None):
    topic = f"{prefix}.{name}"
    key = key_serializer(f"c-{number}", SerializationContext(topic, MessageField.KEY))
    producer.produce(topic, serialize(value, SerializationContext(topic, MessageField.VALUE)), key, headers=headers)


def record(name):
    time = {"name": "occurredAt", "type": {"type": "long", "logicalType": "timestamp-millis"}}
    fields = [{"name": "eventId", "type": "string"}, {"name": "orderId", "type": "string"}, time]
    return {"type": "record", "name": name, "namespace": "shop", "doc": prefix, "fields": fields}


union = AvroSerializer(registry, json.dumps([record("OrderPlaced"), record("OrderPlacedAgain")]))
for number, name in enumerate(["OrderPlaced", "OrderPlacedAgain", "OrderPlaced"]):
    send("avro", number, union, (f"shop.{name}", {"eventId": f"a{number}", "orderId": f"a-{number}", "occurredAt": AT}))

strings = "".join(
    f'field {{ name: "{name}" number: {number} label: LABEL_OPTIONAL type: TYPE_STRING }}'
    for number, name in enumerate(["event_id", "order_id", "kind"], 1)
)
text = f'syntax: "proto3" name: "{prefix}.proto" package: "shop" message_type {{ name: "Ping" }}'
text += f'message_type {{ name: "Order" {strings} }}'
file = text_format.Parse(text, descriptor_pb2.FileDescriptorProto())
file = descriptor_pool.Default().AddSerializedFile(file.SerializeToString())
Order = message_factory.GetMessageClass(file.message_types_by_name["Order"])
protobuf = ProtobufSerializer(Order, registry)
for number in range(3):
    send("protobuf", number, protobuf, Order(event_id=f"p{number}", order_id=f"p-{number}", kind="placed"))

for number in range(3):
    order = {"id": "same", "ts": int(AT.timestamp()), "body": json.dumps({"orderId": f"j-{number}"})}
    send("json", number, lambda value, _: json.dumps(value), order, {"Event-Type": "order.placed"})
sys.exit(producer.flush(60))
