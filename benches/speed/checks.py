"""Whether a contender wrote what it should."""

import io
import json
from datetime import UTC, datetime, timedelta
from typing import cast

import fastavro

from .broker import Broker, record_of
from .catalogs import AUTHORITY, CONCEPT, OUTPUT_ID
from .contenders import Job
from .events import FRAMED, ONE_SAMPLED_IN, Json, Record

# This many records at the end of each partition are compared with their inputs.
SAMPLE = 250
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
NORMALIZED_AVRO = {
    "type": "record",
    "name": "ConversationArchived",
    "fields": [
        {"name": "archivedAt", "type": ["null", {"type": "long", "logicalType": "timestamp-micros"}]},
        {"name": "conversationId", "type": "string"},
    ],
}


def expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise RuntimeError(f"{what} is {found!r:.300}, and should be {expected!r:.300}")


def _normalized(job: Job, value: bytes) -> Json:
    if not job.typed:
        data: Json = json.loads(value)
        return data | {"archivedAt": datetime.fromisoformat(data["archivedAt"])}
    expect("a frame", value[:5], b"\0" + OUTPUT_ID.to_bytes(4))
    return cast(Json, fastavro.schemaless_reader(io.BytesIO(value[5:]), NORMALIZED_AVRO))


def _check_record(job: Job, written: Record, topic: str, origin: str) -> None:
    number = job.events.number_of(written)
    read, headers = job.events.record(number), {name: value.decode() for name, value in written.headers.items()}
    expect("an origin", headers.get("semroute.origin", "")[: len(origin)], origin)
    for name in read.headers.keys() - {"content-type"}:
        if name == "traceparent" and job.variables and number % ONE_SAMPLED_IN == 0:
            (_, trace, span, _), (_, parents_trace, parent, _) = (
                one.headers[name].split(b"-") for one in (written, read)
            )
            expect("a trace, and whether its span is new", (trace, span != parent), (parents_trace, True))
        else:
            expect(name, written.headers.get(name), read.headers[name])
    if not job.mapped:
        expect("a reason", headers.get("semroute.reason"), "semantic_mapping_missing")
        expect("a held record", (written.headers.get("semroute.key"), written.value), (read.key, read.value))
        return

    work = "headers" if job.contender == "copy" else job.events.workload
    if work == "json":
        event = json.loads(written.value)
        headers |= {f"ce_{name}": event.pop(name) for name in list(event) if name.startswith("semantic")}
        expect("an event", event, json.loads(read.value))
    elif work in FRAMED:
        data, payload = _normalized(job, written.value), job.events.payload(number)
        data["archivedAt"] = (data["archivedAt"] - EPOCH) // timedelta(milliseconds=1)
        expect("a payload", data, {"conversationId": payload["threadId"], "archivedAt": payload["atMs"]})
    else:
        expect("a value", written.value, read.value)
    mapping = 0 if job.contender == "copy" else job.events.mapping_of(number)
    expect("a key", written.key, read.key)
    expect("a route", headers.get("semroute.route"), topic.rpartition(".")[2])
    expect("a concept", headers.get("ce_semantictype"), CONCEPT)
    expect("a mapping", headers.get("ce_semanticmapping"), f"{AUTHORITY}#m{mapping}")
    expect("the length of a digest", len(headers.get("ce_semanticsnapshot", "")), len("sha256:") + 64)


def check_outputs(broker: Broker, job: Job, source: str, group: str, count: int) -> None:
    for topic in job.outputs(group):
        # A transaction's markers take offsets too.
        found = sum(1 for _ in broker.read(topic)) if job.exactly_once else broker.written([topic])
        expect(f"the number of records on {topic}", found, job.copies(count))
        sample = list(broker.read(topic, last=SAMPLE))
        if not sample:
            raise RuntimeError(f"{topic} ends with no records")
        resent = job.events.resent(count)
        passed = sorted(number for one in sample if (number := job.events.number_of(record_of(one))) in resent)
        expect("the list of resends that passed", passed, [] if job.dedupes else resent)
        for message in sample:
            _check_record(job, record_of(message), topic, f"{source}/{message.partition()}/")
