"""Measures peak memory on backlogs that grow as they are read, and what many triggers and refused records cost.

Usage: python benches/operations.py SEMROUTE BROKERS [ROW…]

It needs Linux and the `confluent-kafka` package, makes topics of its own on that broker, and deletes them afterwards.
A router that passes 1 GiB is killed. It exits 1 if a row misses its target.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

CAP_MEBIBYTES = 512
KILL_MEBIBYTES = 1024
PATIENCE = 600
FIXTURE = Path(__file__).resolve().parent.parent / "tests/fixtures/orders"
TYPE = "com.example.order.placed"
WRAPPERS = {
    "wrappers": [{"id": "each", "each": "data", "attributes": {"type": {"const": TYPE}, "source": {"const": "/s"}}}]
}
Headers = list[tuple[str, str | bytes | None]]
Record = tuple[bytes, Headers]


def order(number: int, note: str = "") -> bytes:
    event = {"specversion": "1.0", "id": str(number), "source": "/shop", "type": TYPE}
    return json.dumps({**event, "data": {"orderId": str(number), "note": note}}).encode()


@dataclass
class Stage:
    """A signed catalog in a folder, and a group with topics of its own."""

    semroute: Path
    brokers: str
    folder: Path
    group: str
    admin: AdminClient
    reader: Consumer

    def create(self, name: str, partitions: int, config: dict[str, str] | None = None) -> None:
        topic = NewTopic(f"{self.group}.{name}", partitions, config=config or {})
        self.admin.create_topics([topic])[topic.topic].result()

    def produce(self, name: str, records: Iterable[Record], codec: str = "zstd", ahead_ms: int = 0) -> None:
        config: dict[str, str | int] = {"compression.type": codec, "linger.ms": 50, "queue.buffering.max.kbytes": 65536}
        producer = Producer({"bootstrap.servers": self.brokers, **config})
        for number, (value, headers) in enumerate(records):
            timestamp = int(time.time() * 1000) + ahead_ms
            while True:
                try:
                    producer.produce(f"{self.group}.{name}", value, str(number), headers=headers, timestamp=timestamp)
                    break
                except BufferError:
                    producer.poll(0.05)
            if headers:
                # The producer's limit counts values alone.
                producer.flush(PATIENCE)
        if producer.flush(PATIENCE):
            sys.exit("Kafka did not take the events")

    def route(self, name: str) -> dict[str, object]:
        return {"name": name, "concept": "urn:example:shop:event/order-placed", "topic": f"{self.group}.out"}

    def start(self, *arguments: str, **keys: object) -> subprocess.Popen[bytes]:
        authority = {"id": "urn:example:registry:shop", "snapshot": "snapshot.json", "keys": ["board.pub"]}
        config = {
            "kafka": {"brokers": self.brokers},
            "group": self.group,
            "http": False,
            "workers": 2,
            "inputs": [{"topic": f"{self.group}.in"}],
            "authorities": [{**authority, "defines": ["urn:example:shop:*"]}],
            "routes": [self.route("placed")],
        }
        (self.folder / "semroute.yaml").write_text(json.dumps(config | keys))
        with (self.folder / "log").open("wb") as log:
            return subprocess.Popen(
                [self.semroute, "run", *arguments],
                cwd=self.folder,
                stdout=subprocess.PIPE,
                stderr=log,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)),
            )

    def end_of(self, name: str) -> int:
        return self.reader.get_watermark_offsets(TopicPartition(f"{self.group}.{name}", 0), timeout=30)[1]


@contextmanager
def stage(semroute: Path, brokers: str) -> Iterator[Stage]:
    group, admin = f"bench-{uuid.uuid4().hex[:8]}", AdminClient({"bootstrap.servers": brokers})
    reader = Consumer({"bootstrap.servers": brokers, "group.id": f"{group}.reader"})
    with tempfile.TemporaryDirectory() as name:
        catalog = Path(name, "catalog")
        catalog.mkdir()
        for file in (FIXTURE / "catalog").iterdir():
            (catalog / file.name).write_bytes(file.read_bytes())
        (catalog / "wrappers.yaml").write_text(json.dumps(WRAPPERS))
        for command in ["keygen", "board"], ["sign", "catalog", "--key", "board.key", "--out", "snapshot.json"]:
            subprocess.run([semroute, *command], cwd=name, check=True, capture_output=True)
        try:
            yield Stage(semroute, brokers, Path(name), group, admin, reader)
        finally:
            reader.close()
            own = [topic for topic in admin.list_topics(timeout=30).topics if topic.startswith(f"{group}.")]
            for deleted in admin.delete_topics(own).values():
                deleted.result()


def peak_mebibytes(process: subprocess.Popen[bytes]) -> float:
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) / 1024 for line in lines if line.startswith("VmHWM:")), 0)


def within_cap(on: Stage, outcomes: dict[str, int], **keys: object) -> tuple[str, bool]:
    """Routes what the input has. The peak is sampled, since a child's own account starts with its parent's."""
    process, peak, deadline = on.start("--until-end", "--json", **keys), 0.0, time.monotonic() + PATIENCE
    while process.poll() is None:
        peak = max(peak, peak_mebibytes(process))
        if peak > KILL_MEBIBYTES or time.monotonic() > deadline:
            process.kill()
        time.sleep(0.005)
    output = process.communicate()[0]
    found = json.loads(output)["outcomes"] if process.returncode == 0 else f"exit status {process.returncode}"
    return f"{peak:.0f} MiB (at most {CAP_MEBIBYTES}), {found}", peak <= CAP_MEBIBYTES and found == outcomes


def backlog(partitions: int, count: int, size: int, in_header: bool = False) -> Callable[[Stage], tuple[str, bool]]:
    def measure(on: Stage) -> tuple[str, bool]:
        on.create("in", partitions)
        padding = "a" * size
        records: Iterator[Record] = (
            (order(number), [("note", padding)]) if in_header else (order(number, padding), [])
            for number in range(count)
        )
        on.produce("in", records)
        return within_cap(on, {"routed": count})

    return measure


def elements(on: Stage) -> tuple[str, bool]:
    on.create("in", 2)
    value = json.dumps([{"orderId": str(number)} for number in range(10_000)]).encode()
    # The first is refused, and the second is just within the limit.
    on.produce("in", [(value, [("note", "a" * size)]) for size in (400_000, 10_000)])
    return within_cap(on, {"dead-lettered": 1, "routed": 10_000}, inputs=[{"topic": f"{on.group}.in", "wrap": "each"}])


def fan_out(on: Stage) -> tuple[str, bool]:
    on.create("in", 2)
    on.produce("in", [(order(number), [("note", "a" * 900_000)]) for number in range(4)])
    return within_cap(on, {"routed": 4}, routes=[on.route(f"r{number}") for number in range(1000)])


class Hook(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    calls: list[str] = []  # noqa: RUF012

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.calls.append(self.path)
        self.send_response(204)
        self.end_headers()

    def log_message(self, format: str, *arguments: object) -> None:
        pass


def wait_until(is_met: Callable[[], bool]) -> float:
    """Gives the seconds that it took, which are infinite after PATIENCE."""
    started = time.monotonic()
    while not is_met():
        if time.monotonic() > started + PATIENCE:
            return float("inf")
        time.sleep(0.01)
    return time.monotonic() - started


def triggers(on: Stage) -> tuple[str, bool]:
    on.create("in", 12)
    on.create("out", 1)
    ThreadingHTTPServer.request_queue_size = 1024
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hook)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url, seconds, taken = f"http://127.0.0.1:{server.server_port}", [], (0, 0)
    for count in 0, 200:
        before = on.end_of("out")
        on.produce("in", [(order(number), []) for number in range(50)])
        hooks = [{"name": f"t{n}", "route": "placed", "webhook": {"url": f"{url}/{n}"}} for n in range(count)]
        process = on.start(triggers=hooks)
        try:
            seconds.append(wait_until(lambda: on.end_of("out") > before))  # noqa: B023
            wait_until(lambda: len(Hook.calls) >= 50 * count)  # noqa: B023
            taken = len(os.listdir(f"/proc/{process.pid}/task")), len(os.listdir(f"/proc/{process.pid}/fd"))
        finally:
            process.terminate()
            process.communicate()
    server.shutdown()
    added = seconds[1] - seconds[0]
    figures = f"{added:.1f} s more until routing (at most 5), {taken[0]} threads, {taken[1]} descriptors of 1,024"
    return f"{figures}, {len(Hook.calls)} calls", added <= 5 and len(Hook.calls) == 50 * 200


def refusals(on: Stage) -> tuple[str, bool]:
    """One worker routes a sound input: alone, and beside records that are dated a day ahead or too large."""
    count, seconds = 200_000, []
    on.create("odd", 2, {"message.timestamp.after.max.ms": str(2**62)})
    on.create("in", 1)
    on.create("out", 1, {"max.message.bytes": "100000"})
    on.produce("in", ((order(number), []) for number in range(count)), "lz4")
    on.produce("odd", ((order(number, os.urandom(60_000).hex()), []) for number in range(300)), "none")
    on.produce("odd", ((order(number), []) for number in range(300)), "none", ahead_ms=86_400_000)
    for names in ["in"], ["in", "odd"]:
        before, inputs = on.end_of("out"), [{"topic": f"{on.group}.{name}"} for name in names]
        process = on.start(group=f"{on.group}.{len(names)}", workers=1, inputs=inputs)
        try:
            seconds.append(wait_until(lambda: on.end_of("out") >= before + count))  # noqa: B023
        finally:
            process.terminate()
            process.communicate()
    ratio = seconds[1] / seconds[0]
    return f"{ratio:.2f} times as long beside 600 refused records (at most 2)", ratio <= 2


ROWS: dict[str, Callable[[Stage], tuple[str, bool]]] = {
    "small": backlog(24, 100_000, 10_000),
    "large": backlog(1, 4000, 900_000),
    "headers": backlog(2, 4000, 400_000, in_header=True),
    "elements": elements,
    "fan-out": fan_out,
    "triggers": triggers,
    "refusals": refusals,
}


def main() -> None:
    names = sys.argv[3:] or list(ROWS)
    if len(sys.argv) < 3 or not set(names) <= set(ROWS):
        sys.exit(f"{__doc__}\nThe rows are: {', '.join(ROWS)}")
    misses = []
    for name in names:
        with stage(Path(sys.argv[1]).resolve(), sys.argv[2]) as on:
            figures, is_met = ROWS[name](on)
        print(f"{name:9} {figures}", flush=True)
        misses += [] if is_met else [name]
    if misses:
        sys.exit(f"missed: {', '.join(misses)}")


if __name__ == "__main__":
    main()
