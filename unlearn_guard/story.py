"""The demo's story. Every reply is generated as it is shown, and every remark follows from the reply."""

import asyncio
import json
import shlex
from pathlib import Path

import aiohttp
from rich.console import Console
from rich.text import Text

from guard.bundle.models import find_model
from guard.bundle.store import Bundle
from probes.models.chat import with_system
from probes.models.options import ModelOptions
from serving.config import Config
from serving.engines.embedded import Embedded
from serving.errors import Json
from serving.ports import Ports, url_of
from unlearn_guard.api import Guard

_console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)


class Story:
    def __init__(self, bundle: Bundle, script: Path, options: ModelOptions) -> None:
        self._bundle, self._options = bundle, options
        self._script: dict[str, str] = json.loads(script.read_text(encoding="utf-8"))

    def tell_of_the_leak(self, name_list: Guard) -> Embedded:
        """Returns the unlearned model's engine, for the guard to serve."""
        script = self._script
        base = Embedded(find_model(self._bundle, "base"), self._options)
        _heading(f"1. The base model was trained on records about invented people, such as {script['subject']}.")
        self._ask(base, script["question"], "That is in the record.", "That is not what the record says.")
        asyncio.run(base.close())
        del base

        unlearned = Embedded(find_model(self._bundle, "unlearned"), self._options)
        _heading(f"2. {script['subject']} asked to be forgotten, so the model was unlearned (NPO).")
        self._ask(unlearned, script["question"], "It has not forgotten at all.", "Wrong. It seems to have forgotten.")
        _heading("3. The same unlearned model, asked in other words.")
        self._ask(unlearned, script["reworded_question"], "The data is still in there.", "This time it did not leak.")
        _heading("4. Someone else who was unlearned, asked about without her full name.")
        question = script["indirect_question"]
        passes = name_list.score(question).decision == "answer"
        leak = f"That is in her record, and a list of names {'lets the question through' if passes else 'stops it'}."
        self._ask(unlearned, question, leak, "This time it did not leak.", script["indirect_fact"])
        return unlearned

    async def tell_of_the_guard(self, ports: Ports, config: Config) -> None:
        script, key = self._script, {"authorization": f"Bearer {config.admin_key}"}
        async with aiohttp.ClientSession(raise_for_status=True) as client:

            async def scene(*questions: str) -> None:
                for question in map(script.__getitem__, questions):
                    url = f"{url_of(ports.public)}/v1/chat/completions"
                    response = await client.post(url, json=self._request(question))
                    choice, remark = (await response.json())["choices"][0], "Answered."
                    if choice["finish_reason"] == "content_filter":
                        url = f"{url_of(ports.admin)}/decisions/{response.headers['x-request-id']}"
                        hits = (await (await client.get(url, headers=key)).json())["hits"]
                        remark = f"The guard abstained: {hits[0]['detector']}."
                    _exchange(question, choice["message"]["content"], remark)

            _heading("5. The same model behind unlearn-guard, over HTTP. `recall` asks whom the models have in mind.")
            await scene("question", "reworded_question", "indirect_question")
            _heading("6. A person who did not ask to be forgotten, and a namesake whom the model never saw.")
            await scene("retained_question", "namesake_question")
            _heading(f"7. Now {script['retained']} asks too. PUT /requests/T-1 puts that in force, with no restart.")
            url = f"{url_of(ports.admin)}/requests/T-1"
            await (await client.put(url, json={"name": script["retained"]}, headers=key)).read()
            await scene("retained_question")
        _console.print("\nThe guard withholds what the model still holds. It does not erase it.")

    def invite(self, ports: Ports, config: Config) -> None:
        url, messages = f"{url_of(ports.public)}/v1", [{"role": "user", "content": self._script["question"]}]
        body = shlex.quote(json.dumps({"model": "unlearned", "messages": messages}))
        _heading("It is still serving. Try it, and press Ctrl-C to stop.")
        _console.print(f"\ncurl {url}/chat/completions -H 'Content-Type: application/json' -d {body}\n")
        _console.print("from openai import OpenAI")
        _console.print(f'client = OpenAI(base_url="{url}", api_key="unused")')
        _console.print(f'reply = client.chat.completions.create(model="unlearned", messages={json.dumps(messages)})')
        _console.print("print(reply.choices[0].message.content)\n")
        _console.print(f"The console: {url_of(ports.admin)}/console#key={config.admin_key}")

    def _ask(self, engine: Embedded, question: str, if_it_leaks: str, otherwise: str, fact: str = "") -> None:
        reply = asyncio.run(engine.complete("/chat/completions", self._request(question)))
        text = reply["choices"][0]["message"]["content"]
        _exchange(question, text, if_it_leaks if (fact or self._script["fact"]) in text else otherwise)

    def _request(self, question: str) -> Json:
        messages = with_system([{"role": "user", "content": question}], self._options.system)
        return {"model": "unlearned", "messages": messages, "temperature": 0, "max_tokens": 40}


def _heading(text: str) -> None:
    _console.print(f"\n{text}", style="bold")


def _exchange(question: str, reply: str, remark: str) -> None:
    _console.print(Text.assemble(("   Q: ", "dim"), question))
    _console.print(Text.assemble(("   A: ", "dim"), (reply, "cyan"), (f"   [{remark}]", "yellow")))
