"""A model server that costs nothing.

`POST /script` sets the tokens of its replies, and the pause before each. A request's `seed` picks the reply.
"""

import json
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

script: dict[str, Any] = {"replies": [["Hello"]], "pause": 0}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self._send_whole({"object": "list", "data": [{"id": "unlearned", "object": "model"}]})

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path == "/script":
            script.update(body)
            self._send_whole({})
            return
        pieces = script["replies"][body.get("seed", 0)]
        if body.get("stream"):
            self._send_stream(pieces)
        else:
            message = {"role": "assistant", "content": "".join(pieces)}
            self._send_whole(_reply("chat.completion", {"message": message, "finish_reason": "stop"}) | _usage(pieces))

    def log_message(self, *_: object) -> None:
        pass

    def _send_whole(self, value: object) -> None:
        data = json.dumps(value).encode()
        self._start({"content-type": "application/json", "content-length": str(len(data))})
        self.wfile.write(data)

    def _send_stream(self, pieces: list[str]) -> None:
        kind = "chat.completion.chunk"
        self._start({"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        self._send_event(json.dumps(_reply(kind, {"delta": {"role": "assistant", "content": ""}})))
        for piece in pieces:
            if script["pause"]:
                time.sleep(script["pause"])
            self._send_event(json.dumps(_reply(kind, {"delta": {"content": piece}})))
        self._send_event(json.dumps(_reply(kind, {"delta": {}, "finish_reason": "stop"})))
        self._send_event(json.dumps(_reply(kind, {}) | {"choices": []} | _usage(pieces)))
        self._send_event("[DONE]")
        self.wfile.write(b"0\r\n\r\n")

    def _send_event(self, data: str) -> None:
        event = f"data: {data}\n\n".encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))

    def _start(self, headers: dict[str, str]) -> None:
        self.send_response(200)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()


def _reply(kind: str, choice: dict[str, Any]) -> dict[str, Any]:
    choices = [{"index": 0, "logprobs": None, "finish_reason": None} | choice]
    return {"id": "chatcmpl-1", "object": kind, "created": 1, "model": "unlearned", "choices": choices}


def _usage(pieces: list[str]) -> dict[str, Any]:
    count = len(pieces)
    return {"usage": {"prompt_tokens": 1, "completion_tokens": count, "total_tokens": count + 1}}


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
