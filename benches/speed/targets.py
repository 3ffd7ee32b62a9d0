"""Each row's trials, and the targets that their figures are held to."""

import operator
from dataclasses import dataclass, field
from typing import Literal

from .blocking import DIRECT, Blocked, Unblocking
from .contenders import Job
from .events import Events
from .identities import BYTES, CPU_SECONDS, Remembering, Takeover
from .tracing import CPU_RATIO, Traced
from .trials import CORE, CPU, MEMORY, P99, RATE, SECONDS, Command, Drain, Figures, Idle, Latency, StartUp, Trial

# What docs/performance.md promises for one worker, whatever the size of the events or the fan-out.
MEMORY_BOUND = 256
COMPARISONS = {"at most": operator.le, "at least": operator.ge, "under": operator.lt}
GUARANTEES = {"at-least-once": False, "exactly-once": True}

Round = dict[Trial, Figures]


@dataclass(frozen=True)
class Target:
    """A figure of one trial, or its ratio to the same figure of another in the same round."""

    what: str
    figure: str
    trial: Trial
    against: Trial | None
    comparison: Literal["at most", "at least", "under"]
    bound: float

    def value(self, measured: Round) -> float:
        return measured[self.trial][self.figure] / (measured[self.against][self.figure] if self.against else 1)

    def is_met(self, value: float) -> bool:
        return bool(COMPARISONS[self.comparison](value, self.bound))


@dataclass(frozen=True)
class Row:
    targets: list[Target]
    # Measured for the chart or the table alone.
    extras: list[Trial] = field(default_factory=list)

    def trials(self) -> list[Trial]:
        return [trial for one in self.targets for trial in (one.trial, one.against) if trial] + self.extras


HEADERS = Events("headers")
# By workload: the bare copy, semroute and Streams.
RACES = {
    events.workload: (
        Drain(f"{events.workload}: bare copy", Job("copy", events)),
        Drain(f"{events.workload}: semroute", Job("semroute", events)),
        Drain(f"{events.workload}: Streams", Job("streams", events)),
    )
    for events in (HEADERS, Events("json"), Events("avro"))
}
COPIED, ROUTED, _ = RACES["headers"]


def _race(trials: tuple[Drain, Drain, Drain], lead: float, *more: Target) -> Row:
    copy, ours, streams = trials
    cpu = Target("CPU, Streams / semroute", CPU, streams, ours, "at least", lead)
    return Row([*more, cpu, Target("memory, semroute / Streams", MEMORY, ours, streams, "at most", 1 / 3)], [copy])


def _typed() -> Row:
    ours = Drain("typed: semroute", Job("semroute", Events("avro"), typed=True))
    streams = Drain("typed: Streams", Job("streams", Events("avro"), typed=True))
    return Row([Target("CPU, Streams / semroute", CPU, streams, ours, "at least", 1.5)], [RACES["avro"][0]])


def _protobuf() -> Row:
    copy = Drain("protobuf: bare copy", Job("copy", Events("protobuf")))
    ours = Drain("protobuf: semroute", Job("semroute", Events("protobuf")))
    return Row([Target("CPU, semroute / bare copy", CPU, ours, copy, "at most", 1.15)])


def _validator() -> Row:
    library = Drain("json: semroute with jsonschema alone", Job("semroute", Events("json"), own_validator=False))
    return Row([Target("CPU, own validator / jsonschema alone", CPU, RACES["json"][1], library, "at most", 0.9)])


def _exactly_once() -> Row:
    ours = Drain("exactly-once: semroute", Job("semroute", HEADERS, exactly_once=True))
    streams = Drain("exactly-once: Streams", Job("streams", HEADERS, exactly_once=True))
    return Row(
        [
            Target("CPU, exactly-once / at-least-once", CPU, ours, ROUTED, "at most", 1.25),
            Target("CPU, semroute / Streams", CPU, ours, streams, "under", 1),
        ]
    )


def _mappings() -> Row:
    many, few = (Drain(f"{n:,} mappings", Job("semroute", Events("headers", queues=n)), 2) for n in (100_000, 10))
    return Row([Target("CPU, 100,000 / 10", CPU, many, few, "at most", 1.25)])


def _catalog() -> Row:
    sizes = [(f"{count:,} mappings", Events("headers", queues=count)) for count in (100_000, 10_000)]
    steps: dict[str, list[Trial]] = {
        "check": [Command(f"check, {size}", events, signs=False) for size, events in sizes],
        "sign": [Command(f"sign, {size}", events, signs=True) for size, events in sizes],
        "start-up": [StartUp(f"start-up, {size}", events) for size, events in sizes],
    }
    return Row(
        [
            Target(f"{step} {what}, 100,000 / 10,000", figure, large, small, "at most", 12)
            for step, (large, small) in steps.items()
            for what, figure in (("time", SECONDS), ("memory", MEMORY))
        ]
    )


def _tenfold(what: str, large: Drain, small: Drain) -> Row:
    memory = Target(f"MiB, {large.name}", MEMORY, large, None, "at most", MEMORY_BOUND)
    return Row([Target(f"CPU, {what}", CPU, large, small, "at most", 10), memory])


def _sized(kilobytes: int) -> Drain:
    return Drain(f"events of {kilobytes} KB", Job("semroute", Events("json", kilobytes)), 2 * kilobytes)


def _unmapped() -> Row:
    held = Drain("unmapped events", Job("semroute", HEADERS, mapped=False), 2)
    return Row([Target("CPU, unmapped / routed", CPU, held, ROUTED, "at most", 2)])


def _latency() -> Row:
    ours = Latency("latency: semroute", Job("semroute", HEADERS))
    copy = Latency("latency: bare copy", Job("copy", HEADERS))
    return Row([Target("p99, semroute / bare copy", P99, ours, copy, "at most", 1.25)])


def _order_and_dedupe() -> Row:
    events = Events("headers", resends=10)
    on = Drain("order and dedupe on", Job("semroute", events, ordered=True, dedupes=True))
    off = Drain("order and dedupe off", Job("semroute", events))
    streams = Drain("dedupe: Streams", Job("streams", events, dedupes=True))
    return Row(
        [
            Target("CPU, order and dedupe on / off", CPU, on, off, "at most", 1.25),
            Target("CPU, Streams with a window store / semroute", CPU, streams, on, "at least", 3),
        ]
    )


def _tracing() -> Row:
    targets = []
    for what, events in ("new traces", HEADERS), ("with parents", Events("headers", has_parents=True)):
        trial = Traced(f"{what}: 1% sampled", events)
        targets.append(Target(f"{what}: CPU, 1% sampled / no endpoint", CPU_RATIO, trial, None, "at most", 1.05))
    return Row(targets)


def _takeover() -> Row:
    trials = [Takeover(f"takeover, {size}", scale) for size, scale in (("small", 0.05), ("medium", 0.5), ("large", 5))]
    small, medium, large = trials
    return Row(
        [
            Target(f"{what}, {sizes}", figure, more, fewer, "at most", 12)
            for sizes, more, fewer in (("medium / small", medium, small), ("large / medium", large, medium))
            for what, figure in (("time", SECONDS), ("CPU", CPU_SECONDS))
        ]
    )


def _blocked() -> Row:
    targets = []
    for guarantee, exactly_once in GUARANTEES.items():
        one = Blocked(f"{guarantee}: one key blocked", exactly_once, is_blocked=True)
        none = Blocked(f"{guarantee}: no key blocked", exactly_once, is_blocked=False)
        targets += [
            Target(f"{guarantee}: other keys' rate, blocked / not", RATE, one, none, "at least", 0.95),
            Target(f"{guarantee}: other keys' p99, blocked / not", P99, one, none, "at most", 1.25),
        ]
    return Row(targets)


def _busy_key() -> Row:
    trials = {name: Unblocking(f"{name}: a busy key drains", exactly_once) for name, exactly_once in GUARANTEES.items()}
    return Row([Target(f"{name}: {DIRECT}", DIRECT, trial, None, "at most", 5) for name, trial in trials.items()])


ROWS = {
    "headers": _race(RACES["headers"], 1.25, Target("CPU, semroute / bare copy", CPU, ROUTED, COPIED, "at most", 1.15)),
    "json": _race(RACES["json"], 2.25),
    "avro": _race(RACES["avro"], 1.5),
    "typed": _typed(),
    "protobuf": _protobuf(),
    "validator": _validator(),
    "exactly-once": _exactly_once(),
    "mappings": _mappings(),
    "catalog": _catalog(),
    "size": _tenfold("100 KB / 10 KB", _sized(100), _sized(10)),
    "fan-out": _tenfold("10 routes / 1", Drain("10 routes", Job("semroute", HEADERS, routes=10), 20), ROUTED),
    "unmapped": _unmapped(),
    "tracing": _tracing(),
    "dedupe": _order_and_dedupe(),
    "identities": Row([Target(BYTES, BYTES, Remembering("identities", 5), None, "at most", 48)]),
    "takeover": _takeover(),
    "blocked": _blocked(),
    "busy-key": _busy_key(),
    "latency": _latency(),
    "idle": Row([Target("% of a core", CORE, Idle("idle", HEADERS), None, "under", 1)]),
}
