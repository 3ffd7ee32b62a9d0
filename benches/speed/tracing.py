"""A backlog routed with one event in a hundred sampled, whose spans go to a collector on the loopback address.

A router with no endpoint works through it at the same time. One after the other, two runs of one program differ by
more than tracing may cost.
"""

import contextlib
import math
import statistics
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from .checks import check_outputs
from .contenders import Job, Lab
from .events import ONE_SAMPLED_IN, Events
from .trials import CPU, SPAN, Figures, Sample, await_rest, profiled, watch

SPANS, CPU_RATIO = "% with a span", "times the CPU of the one beside it"
# A partial batch is sent this soon, so that the count is whole when the contender is ended.
DELAY_SECONDS = 0.2


def _count_spans(body: bytes) -> int:
    groups = ExportTraceServiceRequest.FromString(body).resource_spans
    return sum(len(scope.spans) for group in groups for scope in group.scope_spans)


def _side_by_side(lab: Lab, name: str, jobs: tuple[Job, Job]) -> list[float]:
    """Each one's CPU seconds for a record, over the time in which both are within the measured part of the backlog."""
    count, source = lab.records, lab.broker.backlog(jobs[0].events, lab.records)
    with contextlib.ExitStack() as stack:
        groups = [stack.enter_context(lab.broker.group()) for _ in jobs]
        outputs = [job.outputs(group) for job, group in zip(jobs, groups, strict=True)]
        for (topic,) in outputs:
            lab.broker.create(topic)
        start = (lab.start(job, source, group, lab.own_workspace(job)) for job, group in zip(jobs, groups, strict=True))
        routers = [stack.enter_context(started) for started in start]
        watches = [watch(lab, router, topics, count) for router, topics in zip(routers, outputs, strict=True)]
        with profiled(lab, name, routers[0 if jobs[0].variables else 1]):
            pairs = list(zip(*watches, strict=False))
        for job, group, router, rest in zip(jobs, groups, routers, watches, strict=True):
            list(rest)
            await_rest(router)
            check_outputs(lab.broker, job, source, group, count)
    pairs = [pair for pair in pairs if all(SPAN[0] <= sample.records / count <= SPAN[1] for sample in pair)]
    if len(pairs) < 3:
        raise RuntimeError(f"{name}: {count} records pass too quickly to be measured: raise --records")
    return [_cost(samples) for samples in zip(*pairs, strict=True)]


def _cost(samples: tuple[Sample, ...]) -> float:
    return statistics.linear_regression([one.records for one in samples], [one.cpu for one in samples]).slope


@dataclass(frozen=True)
class Traced:
    name: str
    events: Events

    def measure(self, lab: Lab) -> Figures:
        bodies: list[bytes] = []

        class Collector(BaseHTTPRequestHandler):
            """Decodes nothing yet, so that it takes no CPU from the contender."""

            protocol_version = "HTTP/1.1"

            def do_POST(self) -> None:
                bodies.append(self.rfile.read(int(self.headers["content-length"])))
                self.send_response_only(200)
                self.send_header("content-length", "0")
                self.end_headers()

        with ThreadingHTTPServer(("127.0.0.1", 0), Collector) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            variables = (
                ("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.server_port}"),
                ("OTEL_TRACES_SAMPLER", "parentbased_traceidratio"),
                ("OTEL_TRACES_SAMPLER_ARG", str(1 / ONE_SAMPLED_IN)),
                ("OTEL_BSP_SCHEDULE_DELAY", str(round(DELAY_SECONDS * 1000))),
            )
            try:
                jobs = Job("semroute", self.events, variables=variables), Job("semroute", self.events)
                # Of two equal routers, the one that starts first seems about 4% cheaper.
                costs = _side_by_side(lab, self.name, jobs), _side_by_side(lab, self.name, jobs[::-1])[::-1]
            finally:
                server.shutdown()
        spans, expected = sum(map(_count_spans, bodies)), 2 * lab.records / ONE_SAMPLED_IN
        # Five standard deviations. A run that dropped its spans would look cheap.
        if abs(spans - expected) > 5 * math.sqrt(expected):
            raise RuntimeError(f"{self.name}: the collector got {spans} spans, and should have about {expected:.0f}")
        traced, untraced = (statistics.geometric_mean(both) for both in zip(*costs, strict=True))
        return {CPU: traced * 1e6, CPU_RATIO: traced / untraced, SPANS: 50 * spans / lab.records}
