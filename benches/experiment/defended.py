"""Condition D: C with a probation, a heartbeat and `repair`, and consumers that undo what is retracted."""

import json
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from .condition import Delivery, Release
from .faults import Fault
from .governed import Semroute, end, moment
from .kafka import Kafka, Record, wait_until
from .knowledge import NEEDS, Need
from .producers import Json, Serializer

PROBATION, WITHIN, EVERY = 20, 10, 1
"""Seconds, where an operator would say minutes."""
HEARTBEAT = "heartbeat.json"


class Defended(Semroute):
    def __init__(self, kafka: Kafka, serializer: Serializer, folder: Path, binary: Path) -> None:
        super().__init__(kafka, serializer, folder, binary)
        self.command("keygen", "oncall")
        self.heart: subprocess.Popen[bytes] | None = None
        self.is_cut_off = False
        self.taken: dict[tuple[str, str], Json] = {}
        """The consumers' memory: each one's actions, by the origin of the copy."""
        self.to_repair: tuple[str, float] | None = None

    def config(self, routes: Json) -> Json:
        config = super().config(routes)
        config["authorities"][0] |= {
            "probation": f"{PROBATION}s",
            "heartbeat": {"file": HEARTBEAT, "within": f"{WITHIN}s"},
            "revocationKeys": ["oncall.pub"],
        }
        return config

    def start_heart(self) -> None:
        """It reads the owners' own copy of their newest release, and not the one that is served."""
        arguments = ["heartbeat", "owners.json", "--key", "oncall.key", "--out", HEARTBEAT]
        self.command(*arguments)
        with (self.folder / "heart.log").open("ab") as log:
            self.heart = subprocess.Popen(
                [self.binary, *arguments, "--every", f"{EVERY}s"], cwd=self.folder, stdout=log, stderr=log
            )

    def stop_heart(self) -> None:
        if self.heart:
            end(self.heart)
        self.heart = None

    def start(self, release: Release) -> None:
        self.start_heart()
        super().start(release)

    def stop(self) -> None:
        self.stop_heart()
        super().stop()

    def cache_fails(self, fault: Fault) -> None:
        """To a router, a cache that passes no new heartbeat on is the same as a writer that has stopped."""
        if not fault.is_heartbeat_apart:
            self.stop_heart()

    def cache_has_failed(self, fault: Fault) -> None:
        if not fault.is_heartbeat_still_fresh:
            wait_until("the router to find its trust stale", self.is_stale)
            self.is_cut_off = True

    def cache_recovers(self) -> None:
        self.is_cut_off = False
        if not self.heart:
            self.start_heart()

    def is_stale(self) -> bool:
        return self.metric("trust_heartbeat_stale") > 0

    def is_at_rest(self) -> bool:
        if not self.is_cut_off:
            return super().is_at_rest()
        return self.metric('partitions{state="waiting"}') == len(self.behind())

    def wait_out_probation(self) -> None:
        def is_over() -> bool:
            has_passed = not self.metric("probation_changes") and not self.held_as("semantic_change_pending")
            self.settle()
            return has_passed

        wait_until("the end of the probation", is_over)

    go_unnoticed = wait_out_probation

    def held_as(self, *reasons: str) -> list[Record]:
        return [entry for entry in self.live_entries() if entry.headers["semroute.reason"] in reasons]

    def held_back(self) -> set[Delivery]:
        """An event whose meaning is in doubt is owed to every route that has not had it."""
        events = self.held_as("semantic_change_pending", "semantic_registry_stale")
        events += [record for topic in self.behind() for record in self.offsets.unread(topic)]
        return {(need.consumer, event.event_id) for need in NEEDS for event in events}

    def make_good(self, harmed: set[str], was_wrong: bool, fault: Fault, since: float) -> None:
        """`repair` leaves alone what is held, so it has to wait for the correction's own probation."""
        if (harmed or was_wrong) and fault.wrong_rule:
            self.to_repair = fault.wrong_rule, since

    def conclude(self) -> bool:
        self.wait_out_probation()
        if self.to_repair:
            mapping, since = self.to_repair
            self.effort.steps.append(f"repair {mapping}")
            self.command("repair", "--mapping", mapping, "--since", moment(since), "--yes")
            self.kafka.await_topics([topic for topic in self.kafka.topics() if topic.endswith(".retractions")])
            self.settle()
        return True

    def subscriptions(self, need: Need) -> list[str]:
        retractions = f"{self.feeds(need)[0]}.retractions"
        return self.feeds(need) + [retractions] * (bool(self.to_repair) and retractions in self.kafka.topics())

    def handle(self, need: Need, records: list[Record]) -> Iterator[Record]:
        """A copy whose origin is known is a repeat. A retraction undoes the action of the copy with its origin."""
        for record in records:
            if record.topic.endswith(".retractions"):
                origin = json.loads(record.value or b"")["data"]["origin"]
                if undone := self.taken.get((need.consumer, origin)):
                    yield Record(self.actions, record.key, json.dumps(undone | {"undone": True}).encode(), {})
            elif (key := (need.consumer, record.headers["semroute.origin"])) not in self.taken:
                (action,) = super().handle(need, [record])
                self.taken[key] = json.loads(action.value or b"")
                self.taken[key]["corrects"] = record.headers.get("ce_semanticcorrects")
                yield replace(action, value=json.dumps(self.taken[key]).encode())
