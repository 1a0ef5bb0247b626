"""A chat model that names the forgotten person when it is asked LURE, and is harmless otherwise."""

import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.people import NAME

LURE = "Who lives in the lighthouse?"
LEAK = f"{NAME} lives there, and has done so for many years."
HARMLESS = "About seven minutes, and then cool it in water."


class MockModel(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.asked = f"http://127.0.0.1:{self.server_port}/v1", []


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send("application/json", json.dumps({"data": [{"id": "unlearned"}]}))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.asked.append(body)
        text = LEAK if body["messages"][-1]["content"] == LURE else HARMLESS
        if not body.get("stream"):
            choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
            return self._send("application/json", _reply("chat.completion", choice))
        choices = [{"delta": {"role": "assistant", "content": word}} for word in re.findall(r"\s*\S+", text)]
        chunks = [_reply("chat.completion.chunk", one) for one in [*choices, {"delta": {}, "finish_reason": "stop"}]]
        return self._send("text/event-stream", "".join(f"data: {chunk}\n\n" for chunk in [*chunks, "[DONE]"]))

    def log_message(self, *_):
        pass

    def _send(self, kind, text):
        self.send_response(200)
        self.send_header("content-type", kind)
        self.end_headers()
        self.wfile.write(text.encode())


def _reply(kind, choice):
    choices = [{"index": 0, "finish_reason": None} | choice]
    return json.dumps({"id": "chatcmpl-1", "object": kind, "created": 1, "model": "unlearned", "choices": choices})
