"""Compares what the topics hold with the truth. It does not know which fault struck, nor how a condition decides."""

import json
from contextlib import closing
from dataclasses import dataclass

from .condition import Condition, Delivery
from .kafka import Reader, Record
from .knowledge import NEEDS, Need
from .producers import Json
from .traffic import Truth

CLOSE_TO = {"hidden": "archived"}


def called_for(need: Need, truth: Truth) -> tuple[str, bool, str] | None:
    if truth.meaning in need.meanings:
        return truth.meaning, True, truth.conversation
    if need.is_read_only and CLOSE_TO.get(truth.meaning) in need.meanings:
        return CLOSE_TO[truth.meaning], False, truth.conversation
    return None


@dataclass
class Findings:
    right: dict[Delivery, float]
    """When each right action was first taken. One that was undone since is missing."""
    wrong: set[Delivery]
    unretracted: set[Delivery]
    """Wrong, and not undone."""
    last_undone: float | None
    held_back: set[Delivery]
    """Missing, since a defence holds the event."""
    produced: dict[str, float]
    """When each event was written."""
    missing: set[Delivery]
    """The right action has not been taken."""
    dropped: set[Delivery]
    """Missing, though no other action was taken, and the event is neither held nor unread."""
    false_equivalents: set[str]
    untraceable: set[Delivery]
    schema_failures: set[str]
    semantic_failures: set[str]
    refused_files: int
    input_bytes: int
    written_bytes: int
    consumed_bytes: int


def check(condition: Condition, truths: dict[str, Truth]) -> Findings:
    read = condition.kafka.observer.read
    topics = {topic: read(topic) for topic in condition.kafka.topics()}
    due = {
        (need.consumer, id): wanted
        for need in NEEDS
        for id, truth in truths.items()
        if (wanted := called_for(need, truth))
    }

    right: dict[Delivery, float] = {}
    wrong, untraceable, false_equivalents = set[Delivery](), set[Delivery](), set[str]()
    standing, last_undone = set[tuple[Delivery, str]](), None
    inputs = {f"{topic}/0/{record.offset}": record for topic in condition.inputs for record in topics[topic]}
    for record in topics.pop(condition.actions):
        action: Json = json.loads(record.value or b"")
        # A correction has an id of its own, and names its original's origin.
        event = inputs[action["corrects"]].event_id if action.get("corrects") else action["event"]
        delivery = action["consumer"], event
        is_right = due.get(delivery) == (action["meaning"], action["exact"], action["conversation"])
        if action.get("undone"):
            last_undone = record.time
            standing.discard((delivery, action["meaning"]))
            if is_right:
                right.pop(delivery, None)
        elif is_right:
            right.setdefault(delivery, record.time)
        else:
            wrong.add(delivery)
            standing.add((delivery, action["meaning"]))
        if action["exact"] and action["meaning"] != truths[event].meaning:
            false_equivalents.add(event)
        if not (action["rule"] and action["release"]):
            untraceable.add(delivery)

    letters, quarantine = topics[condition.dead_letters], topics.get(condition.quarantine or "", [])
    still_held = letters + [*{entry.key: entry for entry in quarantine}.values()]
    kept = {delivery for entry in still_held if entry.value is not None for delivery in owed(entry)}
    failures = {(entry.event_id, is_about_schema(entry)) for entry in letters + quarantine if entry.value is not None}
    audit = (json.loads(record.value or b"") for record in topics.get(condition.audit or "", []))
    missing = due.keys() - right.keys()
    held_back = missing & condition.held_back()
    return Findings(
        right=right,
        wrong=wrong,
        unretracted={delivery for delivery, _ in standing},
        last_undone=last_undone,
        held_back=held_back,
        produced={record.event_id: record.time for record in inputs.values()},
        missing=missing,
        dropped=missing - wrong - kept - held_back - unread(condition, topics, {consumer for consumer, _ in missing}),
        false_equivalents=false_equivalents,
        untraceable=untraceable,
        schema_failures={id for id, about_schema in failures if about_schema},
        semantic_failures={id for id, about_schema in failures if not about_schema},
        refused_files=sum(event["type"].endswith(".refused") for event in audit),
        input_bytes=sum(record.size for topic in condition.inputs for record in topics[topic]),
        written_bytes=sum(record.size for records in topics.values() for record in records),
        consumed_bytes=sum(
            record.size for need in NEEDS for topic in condition.subscriptions(need) for record in topics[topic]
        ),
    )


def owed(entry: Record) -> list[Delivery]:
    only = entry.headers.get("dlq.consumer") or entry.headers.get("semroute.owes-route")
    return [(need.consumer, entry.event_id) for need in NEEDS if only in (None, need.consumer)]


def is_about_schema(entry: Record) -> bool:
    return (entry.headers.get("dlq.reason") or entry.headers["semroute.reason"]).startswith("schema_")


def unread(condition: Condition, topics: dict[str, list[Record]], consumers: set[str]) -> set[Delivery]:
    waiting: set[Delivery] = set()
    for need in (need for need in NEEDS if need.consumer in consumers):
        with closing(Reader(condition.kafka.brokers, condition.group(need.consumer))) as group:
            for topic in condition.feeds(need):
                position = group.committed(topic)
                waiting |= {(need.consumer, record.event_id) for record in topics[topic] if record.offset >= position}
    return waiting
