"""Takes spans over OTLP, decodes them with OpenTelemetry's own definitions, and prints each as a line of JSON.

The first line has each listener's URL. With CA CERT KEY, two more listen with TLS and ask for a client certificate.
"""

import base64
import gzip
import json
import ssl
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import grpc
from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as service
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

PRINTING = threading.Lock()


def plain(value):
    kind = value.WhichOneof("value")
    return [plain(item) for item in value.array_value.values] if kind == "array_value" else getattr(value, kind)


def table(attributes):
    found = {one.key: plain(one.value) for one in attributes}
    assert len(found) == len(attributes), "an attribute is there twice"
    return found


def show(request, path, headers):
    for group in request.resource_spans:
        for span in (span for scope in group.scope_spans for span in scope.spans):
            line = {
                "name": span.name,
                "kind": Span.SpanKind.Name(span.kind).removeprefix("SPAN_KIND_"),
                "trace": span.trace_id.hex(),
                "id": span.span_id.hex(),
                "parent": span.parent_span_id.hex(),
                "state": span.trace_state,
                "links": [[link.trace_id.hex(), link.span_id.hex()] for link in span.links],
                "start": span.start_time_unix_nano,
                "end": span.end_time_unix_nano,
                "failed": span.status.code == Status.STATUS_CODE_ERROR,
                "message": span.status.message,
                "attributes": table(span.attributes),
                "resource": table(group.resource.attributes),
                "path": path,
                "headers": headers,
            }
            with PRINTING:
                print(json.dumps(line))


def with_base64_ids(members):
    """OTLP's JSON has ids in hex, where Protobuf's has base64."""
    for name in members.keys() & {"traceId", "spanId", "parentSpanId"}:
        members[name] = base64.b64encode(bytes.fromhex(members[name])).decode()
    return members


class Http(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body, is_json = self.rfile.read(int(self.headers["content-length"])), "json" in self.headers["content-type"]
        if self.headers["content-encoding"] == "gzip":
            body = gzip.decompress(body)
        if is_json:
            request = json_format.ParseDict(json.loads(body, object_hook=with_base64_ids), ExportTraceServiceRequest())
        else:
            request = ExportTraceServiceRequest.FromString(body)
        show(request, self.path, {name.lower(): value for name, value in self.headers.items()})
        answer = b"{}" if is_json else b""
        self.send_response(200)
        self.send_header("content-type", self.headers["content-type"])
        self.send_header("content-length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass


class Grpc(service.TraceServiceServicer):
    def Export(self, request, context):
        show(request, "grpc", dict(context.invocation_metadata()))
        return ExportTraceServiceResponse()


def serve_http(tls=None):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Http)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port


def main():
    server = grpc.server(ThreadPoolExecutor(2))
    service.add_TraceServiceServicer_to_server(Grpc(), server)
    urls = {
        "http": f"http://127.0.0.1:{serve_http()}",
        "grpc": f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}",
    }
    if sys.argv[1:]:
        ca, cert, key = map(Path, sys.argv[1:])
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_verify_locations(ca)
        tls.load_cert_chain(cert, key)
        tls.verify_mode = ssl.CERT_REQUIRED
        credentials = grpc.ssl_server_credentials([(key.read_bytes(), cert.read_bytes())], ca.read_bytes(), True)
        urls["https"] = f"https://127.0.0.1:{serve_http(tls)}"
        urls["grpcs"] = f"https://127.0.0.1:{server.add_secure_port('127.0.0.1:0', credentials)}"
    server.start()
    print(json.dumps(urls))
    server.wait_for_termination()


main()
