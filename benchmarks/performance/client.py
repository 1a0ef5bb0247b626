"""A light HTTP client: it shares the cores with the servers that it times."""

import http.client
import json
import time
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from benchmarks.performance.results import Failed
from benchmarks.performance.timing import Refused

KEY = "sk-for-a-benchmark-on-loopback"
MODEL = "unlearned"


@dataclass(frozen=True)
class Reply:
    text: str
    tokens: int
    first_text_seconds: float
    mean_text_seconds: float  # over the events that carry text
    seconds: float


class Client:
    """One connection, kept alive."""

    def __init__(self, port: int) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=300)

    def close(self) -> None:
        self._connection.close()

    def post(self, path: str, body: object) -> Any:
        return json.load(self._response(path, body))

    def get(self, path: str) -> str:
        self._connection.request("GET", path)
        return self._connection.getresponse().read().decode()

    def chat(self, prompt: str, stream: bool, **options: object) -> Reply:
        body = {"model": MODEL, "messages": [{"role": "user", "content": prompt}], **options}
        body |= {"stream": True, "stream_options": {"include_usage": True}} if stream else {}
        start, text, tokens, arrivals = time.perf_counter(), "", 0, list[float]()
        response = self._response("/v1/chat/completions", body)
        lines = (line[5:] for line in response if line.startswith(b"data: {")) if stream else [response.read()]
        is_refused = False
        for event in map(json.loads, lines):
            if "error" in event:
                raise Failed(f"A stream ended with an error: {event['error']}")
            for choice in event["choices"]:
                if piece := choice["delta" if stream else "message"].get("content"):
                    text += piece
                    arrivals.append(time.perf_counter() - start)
                is_refused |= choice.get("finish_reason") == "content_filter"
            tokens = (event.get("usage") or {}).get("completion_tokens", tokens)
        if is_refused:
            raise Refused
        return Reply(text, tokens, min(arrivals, default=0.0), fmean(arrivals or [0.0]), time.perf_counter() - start)

    def _response(self, path: str, body: object) -> http.client.HTTPResponse:
        headers = {"content-type": "application/json", "authorization": f"Bearer {KEY}"}
        self._connection.request("POST", path, json.dumps(body).encode(), headers)
        response = self._connection.getresponse()
        if response.status != 200:
            raise Failed(f"{path} answered {response.status}: {response.read(500).decode(errors='replace')}")
        return response
