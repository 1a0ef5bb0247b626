"""What the upstream's HTTP client sends, keeps and follows."""

import asyncio
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from guard.bundle.store import Bundle
from probes.errors import UserError
from serving.engines.upstream import Upstream
from serving.errors import EngineError
from tests.stress.released import BUNDLE

OK = b"HTTP/1.1 200 OK\r\nset-cookie: caller=first\r\ncontent-length: 2\r\n\r\n{}"
CHUNKED = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.wfile.write(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n")

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.server.asked.append((self.path, self.headers, self.client_address))
        self.wfile.write(self.server.reply)
        self.close_connection = self.server.reply != OK

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as one:
        one.asked, one.reply = [], OK
        threading.Thread(target=one.serve_forever, args=(0.01,), daemon=True).start()
        yield one
        one.shutdown()


def ask(url, times=1, key=None):
    async def asking():
        upstream = Upstream(url, 5, key)
        try:
            await upstream.start(Bundle.open(BUNDLE))
            return [await upstream.complete("/chat/completions", {}) for _ in range(times)]
        finally:
            await upstream.close()

    return asyncio.run(asking())


@pytest.mark.parametrize("prefix", ["/v1", "/v1/", "/behind/a/gateway/v1"])
def test_a_connection_is_reused_but_no_cookie_passes_between_callers(prefix, server):
    assert ask(f"http://localhost:{server.server_port}{prefix}", times=2, key="sk-key") == [{}, {}]
    (_, _, first), (path, headers, second) = server.asked
    assert (path, headers["authorization"]) == (prefix.rstrip("/") + "/chat/completions", "Bearer sk-key")
    assert first == second and "cookie" not in headers


def test_credentials_in_the_url_are_sent(server):
    ask(f"http://me:secret@127.0.0.1:{server.server_port}/v1", key="sk-key")
    assert server.asked[0][1]["authorization"] == "Basic bWU6c2VjcmV0"


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (b"HTTP/1.1 307 Moved\r\nlocation: /elsewhere\r\ncontent-length: 0\r\n\r\n", "status"),
        (b"", "broken"),
        (b"not HTTP at all\r\n\r\n", "broken"),
        (b"HTTP/1.1 200 OK\r\ncontent-length: 50\r\n\r\n{}", "broken"),
        (CHUNKED + b"2\r\n{}\r\n", "broken"),
        (CHUNKED + b"2\r\n{}\r\nnot a size\r\n", "broken"),
        (b"HTTP/1.1 200 OK\r\ncontent-encoding: gzip\r\ncontent-length: 2\r\n\r\n{}", "broken"),
    ],
)
def test_a_bad_reply_is_an_error_and_the_prompt_is_not_sent_again(reply, kind, server):
    server.reply = reply
    with pytest.raises(EngineError) as raised:
        ask(f"http://127.0.0.1:{server.server_port}/v1")
    assert (raised.value.kind, len(server.asked)) == (kind, 1)


@pytest.mark.parametrize("url", ["", "localhost/v1", "ftp://localhost/v1", "http://localhost", "http://localhost:x/v1"])
def test_a_url_that_cannot_be_a_base_url_is_refused(url):
    with pytest.raises(UserError, match="ends in /v1"):
        Upstream(url, 5)
