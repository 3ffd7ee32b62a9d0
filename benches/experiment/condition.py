"""What the conditions share: consumers that act by writing to a topic, and a count of the operator's work."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .faults import Fault
from .kafka import Kafka, Reader, Record
from .knowledge import NEEDS, Knowledge, Need
from .producers import PRODUCERS, Event, Json, Serializer

CONDITIONS = {"A": "native strings", "B": "CloudEvents and schemas", "C": "semroute", "D": "semroute with defences"}

Delivery = tuple[str, str]
"""A consumer and an event's id."""

Release = dict[str, bytes]
"""The files that are served to the running programs, by name."""


@dataclass
class Lookups:
    """Questions about schemas, and the fetches from the schema registry that they caused."""

    hits: int = 0
    misses: int = 0
    fetches: int = 0
    seconds: float = 0


class Effort:
    """Counts the operator's work by comparing each file that is written with what it held before."""

    def __init__(self) -> None:
        self.files: dict[str, Json] = {}
        self.reset()

    def reset(self) -> None:
        self.steps: list[str] = []
        self.edits = 0
        self.distinct_edits = 0
        """An entry that one release changes in several files counts once."""

    def edit(self, files: dict[str, Json]) -> set[str]:
        """Takes each file's entries by their ids, and returns the files that changed."""
        changes = {file: changed_ids(self.files.get(file, {}), entries) for file, entries in files.items()}
        self.files |= files
        self.edits += sum(map(len, changes.values()))
        self.distinct_edits += len(set[str]().union(*changes.values()))
        self.steps += [f"edit {file}" for file, ids in changes.items() if ids]
        return {file for file, ids in changes.items() if ids}


def changed_ids(before: Json, after: Json) -> set[str]:
    return {id for id in before | after if before.get(id) != after.get(id)}


class Condition(ABC):
    def __init__(self, kafka: Kafka, serializer: Serializer, folder: Path) -> None:
        self.kafka, self.serializer, self.prefix, self.folder = kafka, serializer, kafka.prefix, folder
        self.effort = Effort()
        self.inputs = [self.input(producer.name) for producer in PRODUCERS]
        self.actions, self.dead_letters = f"{self.prefix}.actions", f"{self.prefix}.dead-letter"
        self.quarantine: str | None = None
        self.audit: str | None = None
        self.online: dict[str, Reader] = {}

    def input(self, producer: str) -> str:
        return f"{self.prefix}.in.{producer}"

    def group(self, consumer: str) -> str:
        return f"{self.prefix}.{consumer}"

    def start_consumer(self, consumer: str) -> None:
        self.online[consumer] = Reader(self.kafka.brokers, self.group(consumer))

    def stop_consumer(self, consumer: str) -> None:
        self.online.pop(consumer).close()

    def stop(self) -> None:
        for consumer in [*self.online]:
            self.stop_consumer(consumer)

    def produce(self, events: list[Event]) -> None:
        self.kafka.write([self.record(event, self.input(event.producer.name)) for event in events])

    def settle(self) -> None:
        """Lets each consumer that is online work until it has nothing left."""
        for need in NEEDS:
            if need.consumer in self.online:
                for topic in self.subscriptions(need):
                    self.consume(need, topic, self.online[need.consumer].unread(topic))

    def consume(self, need: Need, topic: str, records: list[Record]) -> None:
        if records:
            self.kafka.write([*self.handle(need, records)])
            self.online[need.consumer].commit(topic, records[-1].offset + 1)

    def action(self, need: Need, event: Record, **facts: object) -> Record:
        value = json.dumps({"consumer": need.consumer, "event": event.event_id, **facts}).encode()
        return Record(self.actions, event.key, value, {})

    def make_good(self, harmed: set[str], was_wrong: bool, fault: Fault, since: float) -> None:
        """What the operator does about the consumers that have missed events, and about wrong actions."""
        for need in NEEDS:
            if need.consumer in harmed:
                self.replay(need, since)

    # Only a condition with defences has a use for these.

    def cache_fails(self, fault: Fault) -> None:
        """From now on the cache passes nothing new on."""
        return

    def cache_has_failed(self, fault: Fault) -> None:
        """Returns when the fault's events are to begin."""
        return

    def cache_recovers(self) -> None:
        return

    def go_unnoticed(self) -> None:
        """Returns once nothing holds a signed change back any more."""
        return

    def held_back(self) -> set[Delivery]:
        """The deliveries that, if they are due, wait for a defence."""
        return set()

    def conclude(self) -> bool:
        """Finishes a mend that has had to wait. False if there is no such thing."""
        return False

    @abstractmethod
    def record(self, event: Event, topic: str) -> Record:
        """The event as its producer writes it."""

    @abstractmethod
    def author(self, knowledge: Knowledge) -> Release:
        """The owners edit their files to say this."""

    @abstractmethod
    def forge(self, knowledge: Knowledge) -> Release:
        """Someone who has the owners' files and no key makes them say this."""

    @abstractmethod
    def start(self, release: Release) -> None: ...

    @abstractmethod
    def serve(self, release: Release) -> None:
        """Puts a release where the running programs look for it, and returns once they have looked."""

    @abstractmethod
    def subscriptions(self, need: Need) -> list[str]:
        """The topics that a consumer reads now."""

    @abstractmethod
    def feeds(self, need: Need) -> list[str]:
        """The topics in which an event can wait for a consumer."""

    @abstractmethod
    def handle(self, need: Need, records: list[Record]) -> Iterator[Record]:
        """The consumer's code: the actions and dead letters that it writes for these records."""

    @abstractmethod
    def retry_held(self) -> None:
        """What the operator has to do after a change, for held events to flow on."""

    @abstractmethod
    def replay(self, need: Need, since: float) -> None:
        """Gives a consumer past input again."""

    @abstractmethod
    def lookups(self) -> Lookups: ...
