"""Takes OTLP over HTTP, and reads it with OpenTelemetry's own protobuf classes."""

import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import wait_until
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

# The message of each path, and its fields from the outside in.
SIGNALS = {
    "/v1/traces": (ExportTraceServiceRequest, "resource_spans", "scope_spans", "spans"),
    "/v1/metrics": (ExportMetricsServiceRequest, "resource_metrics", "scope_metrics", "metrics"),
    "/v1/logs": (ExportLogsServiceRequest, "resource_logs", "scope_logs", "log_records"),
}


def plain(value):
    inner = getattr(value, value.WhichOneof("value"))
    return [plain(each) for each in inner.values] if value.HasField("array_value") else inner


def attributes(message):
    return {pair.key: plain(pair.value) for pair in message.attributes}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        receiver = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status = receiver.status
        if status == 200:
            receiver.take(self.path, self.headers, body)
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    """It runs inside a `with`, and keeps what it gets while `status` is 200."""

    block_on_close = False

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.status = 200
        self.items = {path: [] for path in SIGNALS}
        self.bodies = []
        self.env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{self.server_port}"}

    def __enter__(self):
        threading.Thread(target=self.serve_forever).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """A node that is killed resets its connections."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, address)

    def take(self, path, headers, body):
        kind, parts, scopes, items = SIGNALS[path]
        [part] = getattr(kind.FromString(body), parts)
        [scope] = getattr(part, scopes)
        self.headers, self.resource = headers, attributes(part.resource)
        self.bodies.append(body)
        self.items[path].extend(getattr(scope, items))

    def wait_for(self, signal, condition):
        """The latest item of `traces`, `metrics` or `logs` that meets the condition."""
        found = wait_until(
            lambda: list(filter(condition, self.items[f"/v1/{signal}"])), f"the {signal} arrive"
        )
        return found[-1]

    def trace_of(self, request_id):
        """The request's own span, and its children."""
        own = self.wait_for(
            "traces", lambda it: attributes(it).get("troupe.request_id") == request_id
        )
        return own, [it for it in self.items["/v1/traces"] if it.parent_span_id == own.span_id]
