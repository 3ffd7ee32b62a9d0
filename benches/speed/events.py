"""The events of each backlog. An event follows from its number, which starts its id, so any output can be checked."""

import functools
import hashlib
import io
import json
import random
import string
import struct
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import fastavro

TYPES = 10
MAPPINGS_PER_TYPE = 10_000
SCHEMA_ID = 11
UNMAPPED_TYPE = "newcomer.thread.archived"
# Far more than a batch holds, so that lz4 never meets a payload twice.
POOL_BYTES = 8 << 20
# The new events that follow a backlog's resends. Once those are written, every partition's resends have been judged.
AFTER_RESENDS = 100
ONE_SAMPLED_IN = 100

Json = dict[str, Any]
Workload = Literal["headers", "json", "avro", "protobuf"]
# The workloads whose schema is in a registry, and whose payload is normalized.
FRAMED = ("avro", "protobuf")


class Record(NamedTuple):
    key: bytes
    value: bytes
    headers: dict[str, bytes]

    def unmapped(self) -> "Record":
        """Of an event in binary mode."""
        return self._replace(headers=self.headers | {"ce_type": UNMAPPED_TYPE.encode()})


def _record(name: str, fields: Json) -> Json:
    return {"type": "record", "name": name, "fields": [{"name": name, "type": kind} for name, kind in fields.items()]}


JSON_SCHEMA = Path(__file__).with_name("thread.schema.json").read_text()
PROTO = Path(__file__).with_name("thread.proto").read_text()
AVRO_SCHEMA = _record(
    "Thread",
    {
        "threadId": "string",
        "state": "string",
        "atMs": "long",
        "actor": "string",
        "pinned": "boolean",
        "score": "double",
        "summary": "string",
        "messages": {
            "type": "array",
            "items": _record("Message", {"author": "string", "text": "string", "size": "int"}),
        },
        "queue": "string",
    },
)


@functools.cache
def _payloads(kilobytes: int, is_framed: bool) -> list[Json]:
    """Avro and Protobuf write no names, so they get more words to come to the same size."""
    rng = random.Random(kilobytes)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 9))) for _ in range(2000)]

    def text(count: int) -> str:
        return " ".join(rng.choices(words, k=count))

    def message() -> Json:
        return {
            "author": f"user-{rng.randrange(10**5)}",
            "text": text(18 if is_framed else 10),
            "size": rng.randrange(10**4),
        }

    return [
        {
            "threadId": f"thread-{rng.getrandbits(48):012x}",
            "state": "archived",
            "atMs": 1_787_000_000_000 + rng.randrange(10**9),
            "actor": f"user-{rng.randrange(10**5)}",
            "pinned": rng.random() < 0.5,
            "score": round(rng.random(), 3),
            "summary": text(14),
            "messages": [message() for _ in range(5 + 9 * (kilobytes - 1))],
            "queue": "queue-######",
        }
        for _ in range(POOL_BYTES // 1024 // kilobytes)
    ]


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)


def _protobuf(message: Json) -> bytes:
    """The members are in the order of their numbers in thread.proto."""

    def field(number: int, value: str | float | Json | list[Json]) -> bytes:
        if isinstance(value, list):
            return b"".join(field(number, item) for item in value)
        if isinstance(value, int):
            return _varint(number << 3) + _varint(value)
        if isinstance(value, float):
            return _varint(number << 3 | 1) + struct.pack("<d", value)
        body = value.encode() if isinstance(value, str) else _protobuf(value)
        return _varint(number << 3 | 2) + _varint(len(body)) + body

    return b"".join(field(number, value) for number, value in enumerate(message.values(), 1) if value)


@functools.cache
def _encoded(kilobytes: int, workload: Workload) -> list[bytes]:
    def avro(payload: Json) -> bytes:
        body = io.BytesIO()
        fastavro.schemaless_writer(body, schema, payload)
        return body.getvalue()

    if not kilobytes:
        return [b"{}"]
    schema, frame = fastavro.parse_schema(AVRO_SCHEMA), b"\0" + SCHEMA_ID.to_bytes(4)
    payloads = _payloads(kilobytes, workload in FRAMED)
    if workload == "avro":
        return [frame + avro(one) for one in payloads]
    if workload == "protobuf":
        # The zero names the file's first message.
        return [frame + b"\0" + _protobuf(one) for one in payloads]
    return [json.dumps(one, separators=(",", ":")).encode() for one in payloads]


_ID_ENDS = [str(uuid.UUID(int=random.Random(seed).getrandbits(128)))[8:].encode() for seed in range(4099)]
_STRUCTURED = (
    b'{"specversion":"1.0","id":"%b","source":"/support/threads","type":"%b","time":"%b",'
    b'"datacontenttype":"application/json","data":%b}'
)


@dataclass(frozen=True)
class Events:
    workload: Workload
    # At 0, a payload is `{}`.
    kilobytes: int = 1
    # If set, events are spread evenly over this many mappings, which share types and differ in `data.queue`.
    queues: int = 0
    # A backlog has this many of its events twice.
    resends: int = 0
    # Each has a `traceparent` header, and one in `ONE_SAMPLED_IN` says that it is sampled.
    has_parents: bool = False

    @property
    def name(self) -> str:
        return f"{self.workload}-{self.kilobytes}kb-{self.queues}-{self.resends}" + "-parents" * self.has_parents

    def resent(self, count: int) -> list[int]:
        """The very first event, and others from all over the backlog's first half."""
        return [place * count // (2 * self.resends) for place in range(self.resends)]

    def backlog(self, count: int) -> Iterator[int]:
        """The numbers of `count` events, and of the resends."""
        numbers = range(count)
        yield from numbers[:-AFTER_RESENDS]
        yield from self.resent(count)
        yield from numbers[-AFTER_RESENDS:]

    @property
    def mappings(self) -> int:
        return self.queues or TYPES

    def mapping_of(self, number: int) -> int:
        """The stride is prime, so that neighbours go to mappings far apart."""
        return number * 7919 % self.mappings

    def type_of(self, mapping: int) -> str:
        return f"vendor{mapping // MAPPINGS_PER_TYPE if self.queues else mapping}.thread.archived"

    def payload(self, number: int) -> Json:
        pool = _payloads(self.kilobytes, self.workload in FRAMED)
        return pool[number % len(pool)]

    def record(self, number: int) -> Record:
        pool, mapping = _encoded(self.kilobytes, self.workload), self.mapping_of(number)
        data = pool[number % len(pool)].replace(b"######", b"%06d" % mapping)
        key, event_id = b"account-%d" % (number * 104_729 % 1_000_003), b"%08x" % number + _ID_ENDS[number % 4099]
        event_type, time = (
            self.type_of(mapping).encode(),
            b"2026-08-23T16:20:%02d.%03dZ" % divmod(number % 60_000, 1000),
        )
        if self.workload == "json":
            value = _STRUCTURED % (event_id, event_type, time, data)
            return Record(key, value, {"content-type": b"application/cloudevents+json"})
        headers = {
            "ce_specversion": b"1.0",
            "ce_id": event_id,
            "ce_source": b"/support/threads",
            "ce_type": event_type,
            "ce_time": time,
            "content-type": f"application/{self.workload if self.workload in FRAMED else 'json'}".encode(),
        }
        if self.has_parents:
            ids, flags = hashlib.sha256(event_id).hexdigest(), number % ONE_SAMPLED_IN == 0
            headers["traceparent"] = f"00-{ids[:32]}-{ids[32:48]}-{flags:02x}".encode()
        return Record(key, data, headers)

    def number_of(self, record: Record) -> int:
        event_id = json.loads(record.value)["id"] if self.workload == "json" else record.headers["ce_id"]
        return int(event_id[:8], 16)
