"""Reads a typed route's topic with Confluent's deserializers, and prints each value as JSON.

Arguments: brokers, registry URL, the topic, its format, the count of records, and the file that `semroute export` gave.
That file is the consumer's own schema, which may be older than the records'. Decimals and times are printed as objects.
"""

import importlib
import json
import sys
from datetime import datetime
from pathlib import Path

import grpc_tools
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import json_format
from grpc_tools import protoc

brokers, url, topic, kind, count, exported = sys.argv[1:]
registry = SchemaRegistryClient({"url": url})


def generated_class(file):
    built_in = Path(grpc_tools.__file__).with_name("_proto")
    if protoc.main(["protoc", f"-I{file.parent}", f"-I{built_in}", f"--python_out={file.parent}", file.name]):
        sys.exit("protoc failed")
    sys.path.append(str(file.parent))
    return importlib.import_module(f"{file.stem}_pb2").OrderPlaced


def typed(value):
    return {"time": value.isoformat()} if isinstance(value, datetime) else {type(value).__name__: str(value)}


if kind == "avro":
    deserializer = AvroDeserializer(registry, Path(exported).read_text())
elif kind == "protobuf":
    deserializer = ProtobufDeserializer(generated_class(Path(exported)))
else:
    deserializer = JSONDeserializer(None, schema_registry_client=registry)

consumer = Consumer({"bootstrap.servers": brokers, "group.id": f"{topic}.reader"})
consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
for record in consumer.consume(int(count), 60):
    value = deserializer(record.value(), SerializationContext(topic, MessageField.VALUE, record.headers()))
    print(json.dumps(json_format.MessageToDict(value) if kind == "protobuf" else value, default=typed))
