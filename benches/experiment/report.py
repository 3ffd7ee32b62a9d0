"""The tables of docs/experiment.md, and the verdicts, from the results."""

import re
from collections.abc import Callable, Iterable, Sequence
from statistics import median

from .condition import CONDITIONS
from .faults import FAULTS, NEW_PRODUCER, NO_FAULT, TRIALS, VARIANTS, Fault
from .trial import Result, Results

Measure = Callable[[Result], int]

COUNTS: dict[str, Measure] = {
    "incorrect routing": lambda result: result.incorrect,
    "left unretracted": lambda result: result.unretracted,
    "false equivalence": lambda result: result.false_equivalents,
    "dropped": lambda result: result.dropped,
    "delayed": lambda result: result.delayed,
    "schema failures": lambda result: result.schema_failures,
    "semantic failures": lambda result: result.semantic_failures,
}
REPAIRS: dict[str, Measure] = {
    "mapping changes": lambda result: result.edits,
    "steps": lambda result: len(result.steps),
    "missing at the end": lambda result: result.missing_at_end,
}


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in [head, ["---"] * len(head), *rows])


def side_by_side(figures: Iterable[object]) -> str:
    return "/".join(map(str, figures))


def in_time(results: Results) -> Results:
    """Without the variants."""
    return {fault.name: results[fault.name] for fault in FAULTS if fault.name in results}


def too_late(results: Results) -> Results:
    """Under D, the variants in which a defence comes too late stand in for their faults."""
    late = {one.varies: results[one.name] for one in VARIANTS if one.is_too_late and one.name in results}
    return {name: trial | late.get(name, {}) for name, trial in in_time(results).items()}


def totals(results: Results, measure: Measure) -> list[int]:
    return [sum(measure(trial[letter]) for trial in in_time(results).values()) for letter in CONDITIONS]


def seconds(result: Result) -> str:
    return "–" if result.recovery_seconds is None else f"{result.recovery_seconds:.2f}"


def by_fault(results: Results, measures: dict[str, Measure], with_recovery: bool = False) -> str:
    rows = []
    for fault in (fault for fault in TRIALS if fault.name in results):
        trial = results[fault.name].values()
        title = fault.title + " (D)" * bool(fault.varies)
        rows.append([title, *(side_by_side(map(measure, trial)) for measure in measures.values())])
        rows[-1] += [side_by_side(map(seconds, trial))] * with_recovery
    sums = [f"**{side_by_side(totals(results, measure))}**" for measure in measures.values()]
    rows.append(["**All**", *sums, *[""] * with_recovery])
    late = [f"**{totals(too_late(results), measure)[-1]}**" for measure in measures.values()]
    rows.append(["**… with both defences too late (D)**", *late, *[""] * with_recovery])
    return table([side_by_side(CONDITIONS), *measures, *["recovery, s"] * with_recovery], rows)


def defences(results: Results) -> str:
    """The trials in which D has erred, or a defence has held anything back, and a row for all the others."""
    rows, others = [], 0
    for fault in (fault for fault in TRIALS if fault.name in results):
        result = results[fault.name]["D"]
        delays = result.defence_delays
        counts = (result.incorrect, result.unretracted, result.missing_at_end, len(delays), result.held_after_mend)
        if any(counts) or fault.varies:
            times = (f"{pick(delays):.1f}" if delays else "–" for pick in (median, max))
            rows.append([fault.title, *map(str, counts), *times])
        else:
            others += 1
    rows += [[f"Each of the other {others} trials", *["0"] * 5, "–", "–"]] * bool(others)
    head = ["D", "wrong", "left unretracted", "missing at the end", "held back", "of those, after the mend"]
    return table([*head, "median delay, s", "longest, s"], rows)


def errors_if_one_table_is_bad(results: Results) -> list[int]:
    """The consumers of A and B do not affect each other, so one's errors are what its table alone would cause."""

    def errors(fault: Fault, letter: str) -> int:
        result = results[fault.name][letter]
        return result.errors_of_worst_consumer if fault.is_bad_file and letter in "AB" else result.errors

    return [sum(errors(fault, letter) for fault in FAULTS) for letter in CONDITIONS]


def verdicts(results: Results) -> str:
    evolution = {fault.name: results[fault.name] for fault in FAULTS if fault.is_evolution}
    errors, edits = totals(results, lambda result: result.errors), totals(results, lambda result: result.edits)
    distinct_edits = totals(results, lambda result: result.distinct_edits)
    evolution_errors = totals(evolution, lambda result: result.errors)
    silent = totals(results, lambda result: result.is_silent)
    untraceable = totals(results, lambda result: result.untraceable)
    left = totals(too_late(results), lambda result: result.errors_left)
    claims = [
        ("**Fewer semantic errors**", "incorrect or dropped deliveries", errors),
        ("… if D's defences come too late", "the same", totals(too_late(results), lambda result: result.errors)),
        ("… and then at the end", "wrong and not retracted, or still missing", left),
        ("… if a bad table reaches one consumer only", "the same", errors_if_one_table_is_bad(results)),
        ("**Fewer manual mappings**", "entries changed", edits),
        ("… if the consumers share one table", "the same", distinct_edits),
        ("**Safer evolution**", "errors when schemas, labels or terms change", evolution_errors),
        ("**Better auditability**", "faults that did harm and raised no alarm", silent),
        ("… of a single action", "actions that do not name their rule and release", untraceable),
        ("**Less delay**", "deliveries held or unread", totals(results, lambda result: result.delayed)),
    ]
    rows = (
        [claim, measure, *map(str, (a, b, c, d)), *("**go**" if is_go else "no-go" for is_go in (c < a, c < b, d < c))]
        for claim, measure, (a, b, c, d) in claims
    )
    return table(["claim", "measure", *CONDITIONS, "C against A", "C against B", "D against C"], rows)


def costs(results: Results) -> str:
    healthy, joined = results[NO_FAULT.name].values(), results[NEW_PRODUCER.name].values()
    lookups = [[trial[letter].lookups for trial in in_time(results).values()] for letter in CONDITIONS]
    latencies = (median(one.seconds / one.fetches for one in each) for each in lookups)
    hit_rates = (sum(one.hits for one in each) / sum(one.hits + one.misses for one in each) for each in lookups)
    rows = [
        ["Bytes for each event: as produced", *(f"{result.input_bytes / result.events:.0f}" for result in healthy)],
        [
            "… written to Kafka, with the routed copies",
            *(f"{result.written_bytes / result.events:.0f}" for result in healthy),
        ],
        ["… read by all consumers", *(f"{result.consumed_bytes / result.events:.0f}" for result in healthy)],
        ["Schema registry fetches, with no fault", *(str(result.lookups.fetches) for result in healthy)],
        ["Time of a fetch (median of the trials' means)", *(f"{1000 * latency:.1f} ms" for latency in latencies)],
        ["Schema cache hit rate, over all trials", *(f"{rate:.1%}" for rate in hit_rates)],
        ["New producer: entries to write", *(str(result.edits) for result in joined)],
        ["New producer: steps", *(f"{len(result.steps)}: {', '.join(result.steps)}" for result in joined)],
        ["New producer: from the first step to its last waiting event", *(f"{seconds(result)} s" for result in joined)],
    ]
    return table(["", *CONDITIONS], rows)


def sections(results: Results) -> dict[str, str]:
    """The verdicts and costs need every trial."""
    made = {"outcomes": by_fault(results, COUNTS), "repairs": by_fault(results, REPAIRS, with_recovery=True)}
    made["defences"] = defences(results)
    return made | ({"costs": costs(results), "verdicts": verdicts(results)} if len(results) == len(TRIALS) else {})


def fill(page: str, parts: dict[str, str]) -> str:
    """Puts each part between its two comments."""
    for name, text in parts.items():
        pieces = re.split(f"<!-- /?{name} -->", page)
        if len(pieces) != 3:
            raise ValueError(f"the page needs one <!-- {name} --> and one <!-- /{name} -->")
        page = f"{pieces[0]}<!-- {name} -->\n{text}\n<!-- /{name} -->{pieces[2]}"
    return page
