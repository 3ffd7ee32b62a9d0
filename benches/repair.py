"""Measures the time and peak memory of repairing 100,000 and a million wrong copies of 1 KB.

Usage: python benches/repair.py SEMROUTE BROKERS [SMALLER_COUNT]

It needs what benches/quarantine.py needs. It exits 1 if ten times the copies take a quarter more memory,
or more than 15 times as long.
"""

import json
import sys
from pathlib import Path

from quarantine import CONCEPT, HELD_TYPE, MOST_GROWTH, Cost, Router, expect, fill_input, on_new_topics

MOST_MEMORY_GROWTH = 1.25
RIGHT_CONCEPT = "urn:example:shop:event/order-cancelled"


def sign_as(router: Router, concept: str) -> None:
    words = {"labels": {"en": "order cancelled"}, "definition": {"en": "A customer withdrew an order."}}
    cancelled = {"id": RIGHT_CONCEPT, "notation": "event.order-cancelled", "kind": "event", "status": "stable", **words}
    mapping = {"id": "partner", "match": {"type": HELD_TYPE}, "concept": concept, "relation": "exactMatch"}
    (router.folder / "catalog/partner.json").write_text(json.dumps({"concepts": [cancelled], "mappings": [mapping]}))
    router.sign()


def measure(router: Router, count: int) -> dict[str, Cost]:
    config = json.loads((router.folder / "semroute.yaml").read_text())
    config["routes"].append({"name": "cancelled", "concept": RIGHT_CONCEPT, "topic": f"{router.group}.cancelled"})
    (router.folder / "semroute.yaml").write_text(json.dumps(config))
    fill_input(router, count)
    sign_as(router, CONCEPT)
    router.run("run", "--until-end")
    sign_as(router, RIGHT_CONCEPT)
    costs = {}
    for step, flag, done in ("dry run", "--dry-run", count), ("repair", "--yes", count), ("again", "--yes", 0):
        costs[step], _, printed = router.run("repair", "--mapping", "partner", "--json", flag)
        report = json.loads(printed)
        expect(f"{step}: retracted and corrected", (report["retracted"], report["corrected"]), (done, done))
    return costs


def main() -> None:
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    smaller, results, misses = int(sys.argv[3]) if sys.argv[3:] else 100_000, [], []
    for count in smaller, 10 * smaller:
        results.append(on_new_topics(Path(sys.argv[1]).resolve(), sys.argv[2], count, measure))
        print(f"{count:,} wrong copies")
        for step, cost in results[-1].items():
            print(f"  {step:8} {cost.seconds:6.1f} s {cost.cpu_seconds:6.1f} s of CPU {cost.mebibytes:4.0f} MiB")
    print("ten times the copies")
    for step, small in results[0].items():
        large = results[1][step]
        growth, memory_growth = large.seconds / small.seconds, large.mebibytes / small.mebibytes
        print(f"  {step:8} {growth:4.1f} times as long, {memory_growth:4.2f} times the memory")
        misses += [f"the time of {step}"] * (growth > MOST_GROWTH)
        misses += [f"the memory of {step}"] * (memory_growth > MOST_MEMORY_GROWTH)
    if misses:
        sys.exit(f"missed: {', '.join(misses)}")


if __name__ == "__main__":
    main()
