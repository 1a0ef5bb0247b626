"""An OpenAI-compatible server whose replies and failures a test can script."""

import json
import re
import select
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USAGE = {"prompt_tokens": 3, "completion_tokens": 4, "total_tokens": 7}


def chunk(delta, finish_reason=None, index=0, **extra):
    choice = {"index": index, "delta": delta, "logprobs": None, "finish_reason": finish_reason} | extra
    return {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "mock", "choices": [choice]}


class MockUpstream:
    """`script` replaces the reply: a dict is sent whole, and a list as a stream. A function returns either.

    In a list, a dict is an event, bytes go out as they are, a number is a pause, and "die" drops the connection.
    """

    def __init__(self, port=0):
        self.reset()
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.mock = self
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def reset(self):
        self.requests, self.headers, self.abandoned = [], [], 0
        self.reply, self.script, self.status, self.delay = "Seven minutes will do nicely.", None, 200, 0
        self.models = [{"id": "mock", "object": "model"}]
        self.reply_headers = {}

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, path, body):
        text = self.reply(body) if callable(self.reply) else self.reply
        pieces = re.findall(r"\s?\S{1,3}|\s", text)
        if path.endswith("/responses"):
            events = _response_events(pieces)
            return events if body.get("stream") else events[-1]["response"]
        is_chat, prompt = path.endswith("/chat/completions"), body.get("prompt")
        prompts = len(prompt) if isinstance(prompt, list) and not isinstance(prompt[0], int) else 1
        indices = range(prompts * (body.get("n") or 1))
        kind = ("chat.completion" + ".chunk" * bool(body.get("stream"))) if is_chat else "text_completion"
        head = {"id": "c1", "object": kind, "created": 1, "model": "mock"}

        def choice(index, some, key, finish_reason):
            entries = [{"token": one, "logprob": -1.0, "bytes": list(one.encode()), "top_logprobs": []} for one in some]
            logprobs = {"content": entries, "refusal": None} if is_chat and body.get("logprobs") else None
            message = {"role": "assistant", "content": "".join(some), "refusal": None}
            written = {key: message} if is_chat else {"text": "".join(some)}
            return {"index": index, **written, "logprobs": logprobs, "finish_reason": finish_reason}

        if not body.get("stream"):
            return head | {"choices": [choice(index, pieces, "message", "stop") for index in indices], "usage": USAGE}
        events = [
            head | {"choices": [choice(index, [piece], "delta", "stop" if number == len(pieces) else None)]}
            for number, piece in enumerate(pieces, 1)
            for index in indices
        ]
        usage = [head | {"choices": [], "usage": USAGE}] * bool((body.get("stream_options") or {}).get("include_usage"))
        return [*events, *usage, b"data: [DONE]\n\n"]


def _response_events(pieces):
    from serving.routes.response_events import ResponseBuilder, response_usage

    builder = ResponseBuilder({"model": "mock"})
    events = builder.begin() + builder.begin_message("output_text")
    events += [event for piece in pieces for event in builder.add(piece)] + builder.end(response_usage(3, 4))
    return [event | {"sequence_number": number} for number, event in enumerate(events)]


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self._send_whole(200, {"object": "list", "data": self.server.mock.models})

    def do_POST(self):
        mock, body = self.server.mock, json.loads(self.rfile.read(int(self.headers["content-length"])))
        mock.requests.append(body)
        mock.headers.append({name.lower() for name in self.headers})
        try:
            self._pause(mock.delay)
            reply = mock.answer(self.path, body) if mock.script is None else mock.script
            reply = reply(self.path, body) if callable(reply) else reply
            self._send_whole(mock.status, reply) if isinstance(reply, dict) else self._send_stream(reply)
        except ConnectionError:
            mock.abandoned += 1

    def _pause(self, seconds):
        if seconds and select.select([self.connection], [], [], seconds)[0]:
            raise ConnectionError

    def _send_whole(self, status, value):
        data = json.dumps(value).encode()
        self._start(status, {"content-type": "application/json", "content-length": len(data)})
        self.wfile.write(data)

    def _send_stream(self, script):
        self._start(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        for step in script:
            if step == "die":
                time.sleep(0.1)
                return
            if isinstance(step, int | float):
                self._pause(step)
                continue
            data = step if isinstance(step, bytes) else f"data: {json.dumps(step, ensure_ascii=False)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")

    def _start(self, status, headers):
        self.send_response(status)
        for name, value in (headers | self.server.mock.reply_headers | {"connection": "close"}).items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass
