"""Stands in front of the test S3 server, to be a store that is busy, old or strict."""

import http.client
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from s3_kit import KEY, SECRET

# The server has no key service and no ACLs, and garbles copies under a customer's key. So the proxy keeps
# these headers for each object, and demands the customer's key as Amazon does.
_KEPT = re.compile(r"x-amz-(acl|server-side-encryption.*)")
_CUSTOMER_KEY = "server-side-encryption-customer-key"


@dataclass
class Request:
    method: str
    path: str
    query: str
    headers: dict
    body: bytes

    @property
    def is_copy(self):
        return "x-amz-copy-source" in self.headers

    @property
    def is_bulk_delete(self):
        return self.query == "delete"

    @property
    def makes_object(self):
        return self.query == "uploads" or (self.method == "PUT" and not self.query)


def error(status, code):
    return status, f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode()


class Proxy:
    """`rule` sees each request first. It returns a status and a body, "hang up", or None to pass it on."""

    def __init__(self, server, port):
        self.endpoint = f"http://127.0.0.1:{port}"
        self.port = port
        self.rule = lambda request: None
        self.requests = []
        self._server = server
        self._kept = {}

    def kept_for(self, uri):
        return self._kept["/" + uri.partition("://")[2]]

    def pass_on(self, request):
        from botocore.auth import S3SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.credentials import Credentials

        if self._has_wrong_key(request):
            return *error(400, "InvalidRequest"), {}
        if request.makes_object:
            self._kept[unquote(request.path)] = {k: v for k, v in request.headers.items() if _KEPT.match(k)}
        dropped = re.compile(r"host|authorization|expect|content-length|x-amz-acl|.*server-side-encryption")
        headers = {name: value for name, value in request.headers.items() if not dropped.match(name)}
        target = request.path + (request.query and f"?{request.query}")
        signed = AWSRequest(request.method, self._server.endpoint + target, headers, request.body)
        S3SigV4Auth(Credentials(KEY, SECRET), "s3", "us-east-1").add_auth(signed)
        connection = http.client.HTTPConnection(self._server.endpoint.removeprefix("http://"))
        try:
            connection.request(request.method, target, request.body, dict(signed.headers))
            answer = connection.getresponse()
            kept = self._kept.get(unquote(request.path), {}) if request.method == "HEAD" else {}
            return answer.status, answer.read(), dict(answer.getheaders()) | kept
        finally:
            connection.close()

    def _has_wrong_key(self, request):
        if request.is_copy:
            path, header = "/" + request.headers["x-amz-copy-source"], f"x-amz-copy-source-{_CUSTOMER_KEY}"
        else:
            path, header = request.path, f"x-amz-{_CUSTOMER_KEY}"
        kept = self._kept.get(unquote(path))
        reads = request.is_copy or request.method in ("GET", "HEAD")
        return (
            reads and kept is not None and kept.get(f"x-amz-{_CUSTOMER_KEY}") != request.headers.get(header)
        )


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        proxy, (path, _, query) = self.server.proxy, self.path.partition("?")
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        proxy.requests.append(request := Request(self.command, path, query, headers, body))
        ruled = proxy.rule(request)
        if ruled == "hang up":
            self.close_connection = True
            return
        status, body, headers = (*ruled, {}) if ruled else proxy.pass_on(request)
        if self.command == "HEAD":
            body = b""
        else:
            headers["Content-Length"] = len(body)
        self.send_response_only(status)
        for name, value in ({"Content-Length": 0} | headers).items():
            if name != "Transfer-Encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer


class _Listener(ThreadingHTTPServer):
    request_queue_size = 128


@contextmanager
def running_proxy(server):
    with _Listener(("127.0.0.1", 0), _Handler) as listener:
        listener.proxy = Proxy(server, listener.server_port)
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield listener.proxy
        finally:
            listener.shutdown()
