"""Condition C: one signed catalog, and `semroute run` between the producers and consumers that have no table."""

import json
import re
import socket
import subprocess
from collections.abc import Iterator
from datetime import UTC, datetime
from http.client import HTTPConnection
from pathlib import Path

from .condition import Condition, Lookups, Release
from .kafka import PATIENCE, Kafka, Reader, Record, wait_until
from .knowledge import NEEDS, Knowledge, Need, Rule
from .producers import CONCEPTS, CORP, Event, Json, Serializer

AUTHORITY = "urn:example:registry:messaging"
SNAPSHOT = "snapshot.json"


def vocabulary(knowledge: Knowledge) -> list[str]:
    return sorted({rule.meaning for rule in knowledge.rules if rule.meaning} | {*knowledge.replaced.values()})


def concept(term: str, successor: str | None) -> Json:
    record = {
        "id": CONCEPTS + term,
        "kind": "event",
        "status": "deprecated" if successor else "stable",
        "labels": {"en": f"conversation {term}"},
        "definition": {"en": f"A conversation was {term}."},
        "properties": {"conversationId": {"type": "string", "required": True}},
    }
    if successor:
        return record | {"relations": {"supersededBy": CONCEPTS + successor, "exactMatch": CONCEPTS + successor}}
    return record


def moment(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds")


def end(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(PATIENCE)
    finally:
        process.kill()


class Semroute(Condition):
    def __init__(self, kafka: Kafka, serializer: Serializer, folder: Path, binary: Path) -> None:
        super().__init__(kafka, serializer, folder)
        self.binary = binary
        self.quarantine, self.audit = f"{self.prefix}.quarantine", f"{self.prefix}.audit"
        self.router: subprocess.Popen[bytes] | None = None
        self.offsets = Reader(kafka.brokers, self.prefix)
        self.in_force = b""
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.command("keygen", "owners")

    def command(self, *arguments: str) -> None:
        done = subprocess.run([self.binary, *arguments], cwd=self.folder, capture_output=True, timeout=PATIENCE)
        if done.returncode:
            raise RuntimeError(f"semroute {' '.join(arguments)}:\n{(done.stdout + done.stderr).decode()}")

    def put(self, name: str, content: bytes) -> None:
        draft = self.folder / "draft"
        draft.write_bytes(content)
        draft.replace(self.folder / name)

    def record(self, event: Event, topic: str) -> Record:
        return self.serializer.cloud_event(event, topic, declares=event.producer == CORP)

    def mapping(self, rule: Rule) -> Json:
        subject = self.serializer.subject(rule.producer.name)
        schemas = {"allowedSchemas": [{"schemaRegistry": "events", "subject": subject, "version": rule.versions}]}
        match: Json = {"kafka.topic": self.input(rule.producer.name), "type": rule.label}
        if rule.producer == CORP:
            return {"id": "corp-declares", "match": match, "declared": [CONCEPTS + "*"], **schemas}
        for path, wanted in rule.where.items():
            match[f"data.{path}"] = {"exists": wanted} if isinstance(wanted, bool) else wanted
        if rule.meaning is None:
            return {"id": rule.id, "match": match, "ignore": True}
        return {
            "id": rule.id,
            "match": match,
            "concept": CONCEPTS + rule.meaning,
            "relation": "exactMatch" if rule.is_exact else "closeMatch",
            "bind": {"conversationId": f"data.{rule.producer.id_path}"},
            **schemas,
        }

    def catalog(self, knowledge: Knowledge) -> Json:
        concepts = [concept(term, knowledge.replaced.get(term)) for term in vocabulary(knowledge)]
        mappings = {mapping["id"]: mapping for mapping in map(self.mapping, knowledge.rules)}
        return {"authority": AUTHORITY, "concepts": concepts, "mappings": [*mappings.values()]}

    def route(self, need: Need, knowledge: Knowledge) -> Json:
        route = {
            "name": need.consumer,
            "concept": [CONCEPTS + term for term in need.meanings if term in vocabulary(knowledge)],
            "topic": self.feeds(need)[0],
            "payload": "normalized",
        }
        return route | ({"risk": "read-only", "accept": ["closeMatch"]} if need.is_read_only else {"inexact": "skip"})

    def config(self, routes: Json) -> Json:
        return {
            "kafka": {"brokers": self.kafka.brokers},
            "group": self.prefix,
            "workers": 1,
            "http": {"listen": f"127.0.0.1:{self.port}"},
            "inputs": [{"pattern": self.input("").replace(".", r"\.")}],
            "authorities": [
                {"id": AUTHORITY, "snapshot": SNAPSHOT, "keys": ["owners.pub"], "defines": [CONCEPTS + "*"]}
            ],
            "schemaRegistries": {"events": {"url": self.serializer.url}},
            "routes": [*routes.values()],
        }

    def sign(self, catalog: Json, signer: str, *options: str) -> Release:
        (self.folder / signer).mkdir(exist_ok=True)
        self.put(f"{signer}/catalog.json", json.dumps(catalog).encode())
        self.command("sign", signer, "--key", f"{signer}.key", "--out", f"{signer}.json", *options)
        return {SNAPSHOT: (self.folder / f"{signer}.json").read_bytes()}

    def author(self, knowledge: Knowledge) -> Release:
        catalog = self.catalog(knowledge)
        records = {record["id"]: record for record in catalog["concepts"] + catalog["mappings"]}
        routes = {need.consumer: self.route(need, knowledge) for need in NEEDS}
        if "semroute.yaml" in self.effort.edit({"catalog.json": records, "semroute.yaml": routes}):
            self.swap("semroute.yaml", json.dumps(self.config(routes)).encode(), "config")
        self.effort.steps.append("sign")
        return self.sign(catalog, "owners")

    def forge(self, knowledge: Knowledge) -> Release:
        self.command("keygen", "forger")
        return self.sign(self.catalog(knowledge), "forger", "--previous", SNAPSHOT)

    def start(self, release: Release) -> None:
        self.kafka.create([*self.inputs, self.actions])
        self.in_force = release[SNAPSHOT]
        self.put(SNAPSHOT, self.in_force)
        with (self.folder / "log").open("wb") as log:
            self.router = subprocess.Popen([self.binary, "run"], cwd=self.folder, stdout=log, stderr=log)
        wait_until("semroute to start", lambda: self.get("/readyz") is not None)
        own = [f"{self.prefix}.{name}" for name in ("audit", "quarantine", "dead-letter")]
        self.kafka.await_topics(own + [self.feeds(need)[0] for need in NEEDS])
        wait_until("the first audit event", lambda: bool(self.audited("snapshot")))

    def stop(self) -> None:
        super().stop()
        self.offsets.close()
        if self.router:
            end(self.router)

    def get(self, path: str) -> str | None:
        if self.router and self.router.poll() is not None:
            raise RuntimeError(f"semroute has ended:\n{(self.folder / 'log').read_text()}")
        connection = HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        try:
            connection.request("GET", path)
            answer = connection.getresponse()
            return answer.read().decode() if answer.status == 200 else None
        except ConnectionError:
            return None
        finally:
            connection.close()

    def audited(self, what: str) -> list[Json]:
        events = (json.loads(record.value or b"") for record in self.kafka.observer.read(f"{self.prefix}.audit"))
        return [event for event in events if event["type"].startswith(f"semroute.{what}.")]

    def swap(self, name: str, content: bytes, what: str) -> None:
        """Replaces a file, and waits until a running router has accepted or refused it."""
        seen = len(self.audited(what)) if self.router else None
        self.put(name, content)
        if seen is not None:
            wait_until(f"semroute to judge {name}", lambda: len(self.audited(what)) > seen)

    def serve(self, release: Release) -> None:
        if release[SNAPSHOT] == self.in_force:
            return self.put(SNAPSHOT, self.in_force)
        self.swap(SNAPSHOT, release[SNAPSHOT], "snapshot")
        judgement = self.audited("snapshot")[-1]
        if judgement["type"].endswith(".accepted"):
            self.in_force = release[SNAPSHOT]
            wait_until("the release pass", lambda: self.has_reconsidered(judgement["data"]["sequence"]))

    def live_entries(self) -> list[Record]:
        entries = {record.key: record for record in self.kafka.observer.read(f"{self.prefix}.quarantine")}
        return [entry for entry in entries.values() if entry.value is not None]

    def has_reconsidered(self, sequence: int) -> bool:
        """What this very snapshot has held needs no pass."""

        def is_it(policy: Json) -> bool:
            return bool(policy["authorities"][0]["snapshot"]["sequence"] == sequence)

        holders = (json.loads(entry.headers["semroute.held-by"]) for entry in self.live_entries())
        return all(map(is_it, holders)) or any(is_it(event["data"]["policy"]) for event in self.audited("quarantine"))

    def behind(self) -> list[str]:
        """The inputs that the router has not read to their ends."""
        return [topic for topic in self.inputs if self.offsets.committed(topic) < self.offsets.end(topic)]

    def is_at_rest(self) -> bool:
        return not self.behind()

    def settle(self) -> None:
        wait_until("semroute to route all that it can", self.is_at_rest)
        super().settle()

    def feeds(self, need: Need) -> list[str]:
        return [f"{self.prefix}.out.{need.consumer}"]

    def subscriptions(self, need: Need) -> list[str]:
        return self.feeds(need)

    def handle(self, need: Need, records: list[Record]) -> Iterator[Record]:
        for record in records:
            exact = record.headers.get("ce_semantictype")
            yield self.action(
                need,
                record,
                meaning=(exact or record.headers["ce_semanticcandidate"]).removeprefix(CONCEPTS),
                exact=bool(exact),
                conversation=json.loads(record.value or b"")["conversationId"],
                rule=record.headers.get("ce_semanticmapping"),
                release=record.headers.get("ce_semanticsnapshot"),
            )

    def retry_held(self) -> None:
        """The router releases its quarantine by itself."""

    def replay(self, need: Need, since: float) -> None:
        self.effort.steps.append(f"replay {need.consumer}")
        self.command("replay", "--route", need.consumer, "--since", moment(since))

    def metric(self, name: str) -> float:
        """The sum over the labels that `name` leaves open."""
        pattern = rf"^semroute_{re.escape(name)}(?:{{.*}})? (\S+)$"
        if not (values := re.findall(pattern, self.get("/metrics") or "", re.MULTILINE)):
            raise RuntimeError(f"semroute has no metric semroute_{name}")
        return sum(map(float, values))

    def lookups(self) -> Lookups:
        names = ("cache_hits_total", "cache_misses_total", "fetch_seconds_count")
        hits, misses, fetches = (int(self.metric(f"schema_{name}")) for name in names)
        return Lookups(hits, misses, fetches, self.metric("schema_fetch_seconds_sum"))
