import argparse
import os
import platform
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from . import report
from .chart import chart
from .condition import Condition
from .defended import PROBATION, WITHIN, Defended
from .faults import FAULTS, NO_FAULT, SIGNED_MISTAKE, TRIALS, Fault
from .governed import Semroute
from .kafka import Kafka
from .producers import Serializer
from .tables import CloudEventsTypes, NativeStrings
from .traffic import Traffic
from .trial import Result, Results, run_trial

DOCS = Path(__file__).resolve().parents[2] / "docs"
LEAST_EVENTS = 100


def options() -> argparse.Namespace:
    names = [fault.name for fault in FAULTS]
    parser = argparse.ArgumentParser("benches/experiment.sh", allow_abbrev=False)
    parser.description = "Runs the event-bridge experiment of docs/experiment.md, and prints its tables."
    parser.add_argument("--seed", type=int, default=1, metavar="N", help="decides the events (default 1)")
    parser.add_argument("--events", type=int, default=400, metavar="N", help="in each of three phases (default 400)")
    parser.add_argument("--binary", type=Path, metavar="FILE", help="the semroute to run (default: a release build)")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--fault", action="append", choices=names, metavar="NAME", help=f"only: {', '.join(names)}")
    which.add_argument("--write", action="store_true", help="put the tables and the chart in docs/")
    parser.add_argument("--parse-only", action="store_true", help=argparse.SUPPRESS)
    chosen = parser.parse_args()
    if chosen.events < LEAST_EVENTS:
        parser.error(f"--events has to be at least {LEAST_EVENTS}, or a kind of event may not occur")
    if chosen.binary and not (chosen.binary.is_file() and os.access(chosen.binary, os.X_OK)):
        parser.error(f"--binary: {chosen.binary} is not a program")
    return chosen


def run_fault(fault: Fault, chosen: argparse.Namespace) -> dict[str, Result]:
    designs: dict[str, Callable[[Kafka, Serializer, Path], Condition]] = {
        "A": NativeStrings,
        "B": CloudEventsTypes,
        "C": partial(Semroute, binary=chosen.binary.resolve()),
        "D": partial(Defended, binary=chosen.binary.resolve()),
    }
    results = {}
    for letter, design in designs.items():
        if fault.varies and letter != "D":
            continue
        prefix = f"exp-{uuid.uuid4().hex[:8]}"
        with ExitStack() as cleanup:
            folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
            serializer = Serializer(os.environ["SEMROUTE_TEST_REGISTRY"], prefix)
            cleanup.callback(serializer.unregister)
            kafka = cleanup.enter_context(closing(Kafka(os.environ["SEMROUTE_TEST_KAFKA"], prefix)))
            condition = design(kafka, serializer, folder)
            cleanup.callback(condition.stop)
            traffic = Traffic(f"{chosen.seed} {fault.varies or fault.name}")
            results[letter] = run_trial(condition, fault, traffic, chosen.events)
    return results


def doubts(results: Results) -> list[str]:
    """The two controls: a healthy run has to be clean, and a wrong mapping that all obey has to show."""
    found = []
    for letter, result in results.get(NO_FAULT.name, {}).items():
        if result.errors or result.missing_at_end or not result.actions:
            found.append(f"{letter} does not work even without a fault")
    # D is to obey it once the probation is over.
    obeying = (fault.name for fault in TRIALS if fault == SIGNED_MISTAKE or fault.is_noticed_late)
    for letter, result in {letter: one for name in obeying for letter, one in results.get(name, {}).items()}.items():
        if not result.incorrect:
            found.append(f"the checker did not see the wrong mapping under {letter}")
    return found


def setting(chosen: argparse.Namespace, seconds: float) -> str:
    version = subprocess.run([chosen.binary.resolve(), "--version"], capture_output=True, text=True, check=True).stdout
    profile = chosen.binary.resolve().parent.name
    build = f"a {profile} build of " if profile in ("debug", "release") else ""
    return (
        f"Seed {chosen.seed}, {3 * chosen.events:,} events a trial, {build}{version.strip()}, on {os.cpu_count()} cores"
        f" ({platform.system()}, {platform.machine()}). D's `probation` is {PROBATION} s, and its `within` {WITHIN} s."
        f" The run took {seconds:.0f} s."
    )


def main() -> None:
    chosen = options()
    if chosen.parse_only:
        return
    # Leaving by an exception stops the router and deletes the topics.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("stopped"))
    began = time.monotonic()
    faults = [fault for fault in TRIALS if not chosen.fault or (fault.varies or fault.name) in chosen.fault]
    results: Results = {}
    for number, fault in enumerate(faults, 1):
        print(f"{number}/{len(faults)} {fault.title}", file=sys.stderr)
        results[fault.name] = run_fault(fault, chosen)

    parts = report.sections(results) | {"setting": setting(chosen, time.monotonic() - began)}
    print(*parts.values(), sep="\n\n")
    if found := doubts(results):
        sys.exit("the results cannot be trusted: " + "; ".join(found))
    if chosen.write:
        page = DOCS / "experiment.md"
        page.write_text(report.fill(page.read_text("utf-8"), parts), "utf-8")
        (DOCS / "experiment.svg").write_text(chart(results), "utf-8")


if __name__ == "__main__":
    main()
