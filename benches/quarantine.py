"""Measures the time and peak memory of listing, previewing and releasing 100,000 and a million held events of 1 KB.

Usage: python benches/quarantine.py SEMROUTE BROKERS [SMALLER_COUNT]

It needs Linux and the `confluent-kafka` package, makes topics of its own on that broker (2 GB), and deletes them.
It exits 1 if a step takes 256 MiB, if ten times the events take more than 15 times as long, if a release begins
more than 5 s after signing, or if a live event takes more than 5 s during one.
"""

import json
import multiprocessing
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

PARTITIONS = 12
EVENT_BYTES = 1024
KEYS = 1000
MOST_MEBIBYTES = 256
MOST_GROWTH = 15
MOST_SECONDS = 5
PATIENCE = 900
FIXTURE = Path(__file__).resolve().parent.parent / "tests/fixtures/orders"
CONCEPT = "urn:example:shop:event/order-placed"
HELD_TYPE = "com.partner.order.placed"
LIVE_TYPE = "com.example.order.placed"

Measured = TypeVar("Measured")


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    mebibytes: float


@dataclass
class Result:
    costs: dict[str, Cost]
    release_began: float
    slowest_live: float


def event(kind: str, number: int) -> str:
    """Its padding compresses well, which is the hard case: each fetch then unpacks to the most records."""
    attributes = {"specversion": "1.0", "id": str(number), "source": "/bench", "type": kind}
    text = json.dumps({**attributes, "data": {"orderId": str(number), "note": "@"}})
    return text.replace("@", "x" * (EVENT_BYTES - len(text) + 1))


def send_unmapped(brokers: str, topic: str, count: int) -> None:
    producer = Producer({"bootstrap.servers": brokers, "linger.ms": 50})
    for number in range(count):
        producer.produce(topic, event(HELD_TYPE, number), f"customer-{number % KEYS}")
        if (number % 20_000 == 0 or number == count - 1) and producer.flush(120):
            sys.exit("Kafka did not take the events")


def wait_until(what: str, holds: Callable[[], bool], pause: float) -> None:
    deadline = time.monotonic() + PATIENCE
    while not holds():
        if time.monotonic() > deadline:
            sys.exit(f"gave up waiting for {what}")
        time.sleep(pause)


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        sys.exit(f"{what}: {found}, where {wanted} was expected")


def cost_of(process: subprocess.Popen[bytes], started: float) -> Cost:
    """Waits for its end."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    expect(f"the exit status of {process.args!r}", process.returncode, 0)
    return Cost(time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


class Router:
    """A folder with a signed catalog that lacks a mapping for HELD_TYPE."""

    def __init__(self, semroute: Path, brokers: str, group: str, folder: Path) -> None:
        self.semroute, self.brokers, self.group, self.folder = semroute, brokers, group, folder
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.address = f"127.0.0.1:{free.getsockname()[1]}"
        authority = {"id": "urn:example:registry:shop", "snapshot": "snapshot.json", "keys": ["board.pub"]}
        config = {
            "kafka": {"brokers": brokers},
            "group": group,
            "workers": 2,
            "http": {"listen": self.address},
            "inputs": [{"topic": f"{group}.in"}],
            "authorities": [{**authority, "defines": ["urn:example:shop:*"]}],
            "routes": [
                {"name": name, "concept": CONCEPT, "topic": f"{group}.{name}", "where": {"type": kind}}
                for name, kind in [("released", HELD_TYPE), ("live", LIVE_TYPE)]
            ],
        }
        (folder / "semroute.yaml").write_text(json.dumps(config))
        shutil.copytree(FIXTURE / "catalog", folder / "catalog")
        self.run("keygen", "board")
        self.sign()

    def start(self, *arguments: str) -> subprocess.Popen[bytes]:
        quiet = {**os.environ, "SEMROUTE_LOG": "error"}
        return subprocess.Popen([self.semroute, *arguments], cwd=self.folder, env=quiet, stdout=subprocess.PIPE)

    def run(self, *arguments: str) -> tuple[Cost, int, bytes]:
        """Gives its cost, the number of lines that it printed, and their start."""
        started, process = time.monotonic(), self.start(*arguments)
        assert process.stdout
        start = process.stdout.read(1 << 16)
        lines = start.count(b"\n")
        while more := process.stdout.read(1 << 16):
            lines += more.count(b"\n")
        return cost_of(process, started), lines, start

    def sign(self) -> None:
        self.run("sign", "catalog", "--key", "board.key", "--out", "snapshot.json")

    def held(self) -> int | None:
        try:
            with urllib.request.urlopen(f"http://{self.address}/metrics", timeout=30) as page:
                lines = page.read().decode().splitlines()
        except OSError:
            return None
        return sum(int(line.split()[-1]) for line in lines if line.startswith("semroute_quarantine_entries{"))


def release(router: Router, count: int) -> tuple[Cost, float, float]:
    """Signs under a running router. Gives the cost, when the release began, and the delay of the slowest live event."""
    servers, group = {"bootstrap.servers": router.brokers}, router.group
    producer = Producer({**servers, "linger.ms": 0})
    consumer = Consumer({**servers, "group.id": f"{group}-reader", "enable.auto.commit": False})
    consumer.assign([TopicPartition(f"{group}.live", number, 0) for number in range(PARTITIONS)])

    # The reader's own connection is taken up by its waiting fetch, so a question there would take half a second.
    onlooker = Consumer({**servers, "group.id": f"{group}-onlooker"})

    def released() -> int:
        partitions = [TopicPartition(f"{group}.released", number) for number in range(PARTITIONS)]
        return sum(onlooker.get_watermark_offsets(partition, timeout=30)[1] for partition in partitions)

    def live_delay() -> float:
        sent = time.monotonic()
        producer.produce(f"{group}.in", event(LIVE_TYPE, 0))
        producer.flush(PATIENCE)
        routed = consumer.poll(PATIENCE)
        expect("a live event arrived", routed is not None and not routed.error(), True)
        return time.monotonic() - sent

    delays: list[float] = []

    def is_empty() -> bool:
        delays.append(live_delay())
        return router.held() == 0

    service = router.start("run")
    try:
        wait_until("the router to find all entries", lambda: router.held() == count, 0.5)
        live_delay()
        expect("events released before signing", released(), 0)
        router.sign()
        signed = time.monotonic()
        wait_until("the release to begin", lambda: released() > 0, 0.05)
        began = time.monotonic() - signed
        wait_until("the quarantine to be empty", is_empty, 0.2)
        seconds = time.monotonic() - signed
        expect("events released", released(), count)
        service.terminate()
        cost = cost_of(service, signed)
    finally:
        service.kill()
        consumer.close()
        onlooker.close()
    return Cost(seconds, cost.cpu_seconds, cost.mebibytes), began, max(delays)


def fill_input(router: Router, count: int) -> None:
    # A child's peak memory starts at its parent's, so this process has to stay small.
    sender = multiprocessing.get_context("spawn").Process(
        target=send_unmapped, args=(router.brokers, f"{router.group}.in", count)
    )
    sender.start()
    sender.join()


def measure(router: Router, count: int) -> Result:
    fill_input(router, count)
    router.run("run", "--until-end")
    costs = {}
    costs["list"], _, table = router.run("quarantine", "list")
    expect("events listed", int(table.splitlines()[1].split()[0]), count)
    costs["list --json"], lines, _ = router.run("quarantine", "list", "--json")
    expect("entries printed", lines, count)
    mapping = {"id": "partner", "match": {"type": HELD_TYPE}, "concept": CONCEPT, "relation": "exactMatch"}
    (router.folder / "catalog/partner.json").write_text(json.dumps({"mappings": [mapping]}))
    costs["preview"], _, preview = router.run("preview", "catalog", "--json")
    expect("releases foreseen", json.loads(preview)["held"]["released"], count)
    costs["release"], began, slowest_live = release(router, count)
    expect("entries left", router.run("quarantine", "list", "--json")[1], 0)
    return Result(costs, began, slowest_live)


def on_new_topics(semroute: Path, brokers: str, count: int, trial: Callable[[Router, int], Measured]) -> Measured:
    group, admin = f"bench-{uuid.uuid4().hex[:8]}", AdminClient({"bootstrap.servers": brokers})
    admin.create_topics([NewTopic(f"{group}.in", PARTITIONS)])[f"{group}.in"].result()
    try:
        with tempfile.TemporaryDirectory() as folder:
            return trial(Router(semroute, brokers, group, Path(folder)), count)
    finally:
        own = [topic for topic in admin.list_topics(timeout=30).topics if topic.startswith(f"{group}.")]
        for deleted in admin.delete_topics(own).values():
            deleted.result()


def main() -> None:
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    smaller, results, misses = int(sys.argv[3]) if sys.argv[3:] else 100_000, [], []
    for count in smaller, 10 * smaller:
        result = on_new_topics(Path(sys.argv[1]).resolve(), sys.argv[2], count, measure)
        results.append(result)
        print(f"{count:,} held events")
        for step, cost in result.costs.items():
            print(f"  {step:12} {cost.seconds:6.1f} s {cost.cpu_seconds:6.1f} s of CPU {cost.mebibytes:4.0f} MiB")
            misses += [f"the memory of {step}"] * (cost.mebibytes >= MOST_MEBIBYTES)
        print(f"  the release began {result.release_began:.1f} s after signing")
        print(f"  the slowest live event during it took {result.slowest_live:.2f} s", flush=True)
        misses += ["the start of the release"] * (result.release_began > MOST_SECONDS)
        misses += ["live traffic"] * (result.slowest_live > MOST_SECONDS)
    print(f"ten times the events (at most {MOST_GROWTH} times)")
    for step, small in results[0].costs.items():
        large = results[1].costs[step]
        growth, cpu_growth = large.seconds / small.seconds, large.cpu_seconds / small.cpu_seconds
        print(f"  {step:12} {growth:4.1f} times as long, {cpu_growth:4.1f} times the CPU")
        misses += [f"the growth of {step}"] * (max(growth, cpu_growth) > MOST_GROWTH)
    if misses:
        sys.exit(f"missed: {', '.join(misses)}")


if __name__ == "__main__":
    main()
