"""A backlog routed with one event in a hundred sampled, whose spans go to a collector on the loopback address."""

import math
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from .contenders import Job, Lab
from .events import ONE_SAMPLED_IN, Events
from .trials import Drain, Figures

SPANS = "% with a span"
# A partial batch is sent this soon, so that the count is whole when the contender is ended.
DELAY_SECONDS = 0.2


def _count_spans(body: bytes) -> int:
    groups = ExportTraceServiceRequest.FromString(body).resource_spans
    return sum(len(scope.spans) for group in groups for scope in group.scope_spans)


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
                figures = Drain(self.name, Job("semroute", self.events, variables=variables)).measure(lab)
            finally:
                server.shutdown()
        spans, expected = sum(map(_count_spans, bodies)), lab.records / ONE_SAMPLED_IN
        # Five standard deviations. A run that dropped its spans would look cheap.
        if abs(spans - expected) > 5 * math.sqrt(expected):
            raise RuntimeError(f"{self.name}: the collector got {spans} spans, and should have about {expected:.0f}")
        return figures | {SPANS: 100 * spans / lab.records}
