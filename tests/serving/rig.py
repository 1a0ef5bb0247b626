"""A real guard on real sockets, inside the test process."""

import asyncio
import contextlib
import json
import socket
import threading
import time
from urllib.parse import urlsplit

import httpx
import openai
from prometheus_client.parser import text_string_to_metric_families

from guard.register.store import Register
from probes.models.options import ModelOptions
from serving.config import Config
from serving.ports import Ports, url_of
from serving.server import Server
from serving.service import Service

ADMIN_KEY = "admin-secret"
REFUSAL = Config().refusal


def user(text):
    return {"role": "user", "content": text}


def eventually(condition, seconds=20, pause=0.02):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(pause)


def events_of(response):
    lines = [line[6:] for line in response.content.split(b"\n") if line.startswith(b"data: ")]
    return [json.loads(line) for line in lines if line != b"[DONE]"]


def content_of(response, key="content"):
    return "".join(choice["delta"].get(key) or "" for event in events_of(response) for choice in event["choices"])


def connect(url, chat=None, route="chat/completions"):
    """A bare socket, for a caller who misbehaves. `chat` is a request to send on it."""
    connection = socket.create_connection((urlsplit(url).hostname, urlsplit(url).port), timeout=20)
    if chat is not None:
        data = json.dumps(chat).encode()
        head = b"POST /v1/%s HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n" % (route.encode(), len(data))
        connection.sendall(head + data)
    return connection


class Endpoint:
    def __init__(self, url, admin_url, api_key="unused"):
        self.url, self.admin_url = url, admin_url
        self.sdk = openai.OpenAI(base_url=f"{url}/v1", api_key=api_key, max_retries=0, timeout=120)
        self.http = httpx.Client(base_url=url, headers={"authorization": f"Bearer {api_key}"}, timeout=120)
        self.admin = httpx.Client(base_url=admin_url, headers={"authorization": f"Bearer {ADMIN_KEY}"}, timeout=120)

    def post(self, route, **body):
        return self.http.post(f"/v1/{route}", content=json.dumps({"model": "any"} | body))

    def chat(self, *messages, **options):
        messages = [user(message) if isinstance(message, str) else message for message in messages]
        return self.post("chat/completions", messages=messages, **options)

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.admin.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples if sample.name == f"unlearn_guard_{name}"]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


@contextlib.contextmanager
def running(loaded, engine, register=None, init=True, **settings):
    if register and init and not register.is_default:
        with contextlib.closing(Register(register)) as store:
            store.create()
    config = Config(**{"admin_key": ADMIN_KEY, "watch_seconds": 0} | settings)
    service = Service(loaded, engine, config, ModelOptions("cpu"), register=register)
    ports = Ports.bind("127.0.0.1", 0, "127.0.0.1", 0)
    server, ready, failures = Server(service, ports), threading.Event(), []
    endpoint = Endpoint(url_of(ports.public), url_of(ports.admin), config.api_key or "unused")
    endpoint.service, endpoint.server = service, server

    async def announce():
        endpoint.loop = asyncio.get_running_loop()
        ready.set()

    def serve():
        try:
            asyncio.run(server.serve(announce))
        except Exception as error:
            failures.append(error)
            ready.set()

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    assert ready.wait(120)
    if failures:
        raise failures[0]
    try:
        yield endpoint
    finally:
        server.stop()
        thread.join(20)
