"""What semroute is given for each kind of event: a catalog, its signed snapshot, and a config."""

import json
from pathlib import Path

from .events import AVRO_SCHEMA, FRAMED, JSON_SCHEMA, PROTO, SCHEMA_ID, Events, Json

AUTHORITY = "urn:bench:registry"
CONCEPT = "urn:bench:concept:event/conversation-archived"
OUTPUT_SCHEMA, OUTPUT_SUBJECT, OUTPUT_ID = "archived.avsc", "archived-value", 12
SIGN = ["sign", "catalog", "--key", "board.key", "--out"]


def _mapping(events: Events, number: int, matches: bool) -> Json:
    match = {"type": events.type_of(number) if matches else f"other{number}.thread.archived"}
    mapping: Json = {"id": f"m{number}", "match": match, "concept": CONCEPT, "relation": "exactMatch"}
    if events.queues:
        match["data.queue"] = f"queue-{number:06}"
    if events.workload == "json":
        mapping["allowedSchemas"] = [{"file": "schemas/json.json"}]
    if events.workload in FRAMED:
        match["data.state"] = "archived"
        mapping["allowedSchemas"] = [{"schemaRegistry": "main", "subject": "threads-value", "version": 1}]
        thread, at = ("threadId", "atMs") if events.workload == "avro" else ("thread_id", "at_ms")
        time = {"from": f"data.{at}", "time": "epoch-millis"}
        mapping["bind"] = {"conversationId": f"data.{thread}", "archivedAt": time}
    return mapping


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_catalog(folder: Path, events: Events, matches: bool, own_validator: bool) -> None:
    concept = {
        "id": CONCEPT,
        "notation": "event.conversation-archived",
        "kind": "event",
        "status": "stable",
        "labels": {"en": "conversation archived"},
        "definition": {"en": "A conversation left the active view."},
        "properties": {"conversationId": {"type": "string", "required": True}, "archivedAt": {"type": "timestamp"}},
    }
    mappings = "".join(f"  - {json.dumps(_mapping(events, number, matches))}\n" for number in range(events.mappings))
    version = {"subject": "threads-value", "version": 1, "id": SCHEMA_ID, "schema": json.dumps(AVRO_SCHEMA)}
    if events.workload == "protobuf":
        version |= {"schemaType": "PROTOBUF", "schema": PROTO}
    _write(folder / "catalog/concepts.json", json.dumps({"authority": AUTHORITY, "concepts": [concept]}))
    _write(folder / "catalog/mappings.yaml", f"mappings:\n{mappings}")
    # semroute's own validator leaves a schema with a keyword that it does not know to the library, which ignores it.
    schema = json.loads(JSON_SCHEMA) | ({} if own_validator else {"unknownKeyword": True})
    _write(folder / "catalog/schemas/json.json", json.dumps(schema))
    _write(folder / "catalog/schemas/avro.json", json.dumps(AVRO_SCHEMA))
    _write(folder / "registry/threads-value/1.json", json.dumps(version))


def register_output(folder: Path, schema: str) -> None:
    version = {"subject": OUTPUT_SUBJECT, "version": 1, "id": OUTPUT_ID, "schema": schema}
    _write(folder / f"registry/{OUTPUT_SUBJECT}/1.json", json.dumps(version))
    _write(folder / OUTPUT_SCHEMA, schema)


def add_mapping(folder: Path, event_type: str) -> None:
    mapping = {"id": "added", "match": {"type": event_type}, "concept": CONCEPT, "relation": "exactMatch"}
    _write(folder / "catalog/added.json", json.dumps({"mappings": [mapping]}))


def route_names(count: int) -> list[str]:
    return ["out", *(f"out{number}" for number in range(1, count))]


def config(events: Events, brokers: str, source: str, group: str, routes: int) -> Json:
    """All that is left out has its default."""
    is_framed = events.workload in FRAMED
    route = {"concept": CONCEPT, "payload": "normalized" if is_framed else "original"}
    authority = {"id": AUTHORITY, "snapshot": "snapshot.json", "keys": ["board.pub"], "defines": ["urn:bench:*"]}
    return {
        "kafka": {"brokers": brokers},
        "group": group,
        "workers": 1,
        "stateDir": group,
        "inputs": [{"topic": source}],
        "authorities": [authority],
        "schemaRegistries": {"main": {"directory": "registry"}} if is_framed else {},
        "routes": [{"name": name, "topic": f"{group}.{name}", **route} for name in route_names(routes)],
    }
