"""One fault under one condition: a healthy phase, the fault, the mend, and a phase after it."""

import time
from collections import Counter
from dataclasses import dataclass

from .checker import check
from .condition import Condition, Lookups
from .faults import Fault
from .knowledge import NEEDS
from .traffic import Traffic


@dataclass(frozen=True)
class Result:
    events: int
    actions: int
    incorrect: int
    unretracted: int
    false_equivalents: int
    dropped: int
    errors_of_worst_consumer: int
    delayed: int
    defence_delays: list[float]
    """For each delivery that a defence has held back, the seconds from its event to the right action."""
    held_after_mend: int
    """Of those, the ones that waited for the mend's own probation."""
    missing_at_end: int
    untraceable: int
    schema_failures: int
    semantic_failures: int
    refused_files: int
    edits: int
    distinct_edits: int
    steps: list[str]
    recovery_seconds: float | None
    input_bytes: int
    written_bytes: int
    consumed_bytes: int
    lookups: Lookups

    @property
    def errors(self) -> int:
        return self.incorrect + self.dropped

    @property
    def errors_left(self) -> int:
        return self.unretracted + self.missing_at_end

    @property
    def is_silent(self) -> bool:
        """Harm was done, and no dead letter, quarantine entry or audit event says that anything is amiss."""
        return self.errors > 0 and not (self.schema_failures or self.semantic_failures or self.refused_files)


Results = dict[str, dict[str, Result]]
"""By the fault's name, and then by the condition's letter. A variant has only D."""


def run_trial(condition: Condition, fault: Fault, traffic: Traffic, events: int) -> Result:
    earlier = condition.author(fault.earlier) if fault.earlier else None
    latest = condition.author(fault.start)
    condition.start(latest)
    for need in NEEDS:
        condition.start_consumer(need.consumer)
    condition.produce(traffic.events(events))
    condition.settle()
    condition.effort.reset()

    # Kafka's timestamps are whole milliseconds.
    struck = time.time() - 0.001
    if fault.cache:
        condition.cache_fails(fault)
    if fault.published:
        latest = condition.author(fault.published)
        if fault.cache != "stuck":
            condition.serve(latest)
    if fault.cache == "rolls-back" and earlier:
        condition.serve(earlier)
    if fault.cache:
        condition.cache_has_failed(fault)
    if fault.forged:
        condition.serve(condition.forge(fault.forged))
    if fault.offline:
        condition.stop_consumer(fault.offline)
    condition.produce(traffic.events(events, fault.traffic))
    condition.settle()
    at_first = during = check(condition, traffic.truths)
    if fault.is_noticed_late:
        condition.go_unnoticed()
        during = check(condition, traffic.truths)

    mend_began = time.time()
    if fault.offline:
        condition.effort.steps.append(f"start {fault.offline}")
        condition.start_consumer(fault.offline)
    if fault.learned:
        condition.serve(condition.author(fault.learned))
        condition.retry_held()
    elif fault.cache or fault.forged:
        condition.effort.steps.append("serve the latest release again")
        condition.cache_recovers()
        condition.serve(latest)
    # The checker stands in for the team that complains of a consumer's gaps, and says no more than whose they are.
    harmed = {consumer for consumer, _ in during.dropped | (during.wrong & during.missing)}
    condition.make_good(harmed, bool(during.wrong), fault, struck)
    condition.settle()

    condition.produce(traffic.events(events, fault.traffic))
    condition.settle()
    after = check(condition, traffic.truths)
    end = check(condition, traffic.truths) if condition.conclude() else after
    made_good = [end.right[delivery] for delivery in during.missing if delivery in end.right]
    made_good += [end.last_undone] if end.last_undone else []
    # One that was held back and then went wrong all the same is an error, and no mere delay.
    held_back = (at_first.held_back | after.held_back) - during.dropped - end.wrong
    dropped = during.dropped | end.dropped
    errors = Counter(consumer for consumer, _ in [*end.wrong, *dropped])
    return Result(
        events=len(traffic.truths),
        actions=len(end.right) + len(end.wrong),
        incorrect=len(end.wrong),
        unretracted=len(end.unretracted),
        false_equivalents=len(end.false_equivalents),
        dropped=len(dropped),
        errors_of_worst_consumer=max(errors.values(), default=0),
        delayed=len((during.missing - during.dropped - during.wrong) | held_back),
        defence_delays=[end.right[one] - end.produced[one[1]] for one in held_back if one in end.right],
        held_after_mend=len(after.held_back & held_back),
        missing_at_end=len(end.missing),
        untraceable=len(end.untraceable),
        schema_failures=len(end.schema_failures),
        semantic_failures=len(end.semantic_failures),
        refused_files=end.refused_files,
        edits=condition.effort.edits,
        distinct_edits=condition.effort.distinct_edits,
        steps=condition.effort.steps,
        recovery_seconds=max(made_good) - mend_began if made_good else None,
        input_bytes=end.input_bytes,
        written_bytes=end.written_bytes,
        consumed_bytes=end.consumed_bytes,
        lookups=condition.lookups(),
    )
