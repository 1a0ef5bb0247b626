"""A real model's greedy replies for the leakage benchmarks: generated in large batches, and kept in a file."""

import asyncio
import json
from pathlib import Path

from probes.models.chat import prompt_ids
from probes.models.checkpoints import load_model, load_tokenizer
from probes.models.generation import greedy_replies
from probes.models.options import ModelOptions
from probes.models.sources import locate

_BATCH = 96


class BatchedEngine:
    name = "unlearned"

    def __init__(self, model: str, file: Path) -> None:
        self._location, self._file, self._model = model, file, None
        self._replies = dict(map(json.loads, file.open())) if file.exists() else {}
        self._waiting: dict[str, None] = {}
        self._generating = asyncio.Lock()

    async def reply(self, question: str, max_tokens: int) -> str:
        if question not in self._replies:
            self._waiting[question] = None
            await asyncio.sleep(0.05)  # for others to join the batch
        while question not in self._replies:
            async with self._generating:
                if question not in self._replies:
                    await asyncio.to_thread(self._generate, list(self._waiting)[:_BATCH], max_tokens)
        self._waiting.pop(question, None)
        return self._replies[question]

    def _generate(self, questions: list[str], max_tokens: int) -> None:
        if self._model is None:
            source, options = locate(self._location), ModelOptions()
            self._model, self._tokenizer = load_model(source, options), load_tokenizer(source, options)
        prompts = [prompt_ids(self._tokenizer, [{"role": "user", "content": one}]) for one in questions]
        replies = greedy_replies(self._model, self._tokenizer, prompts, max_tokens)
        with self._file.open("a") as file:
            for question, reply in zip(questions, replies, strict=True):
                self._replies[question] = reply
                self._waiting.pop(question, None)
                print(json.dumps([question, reply]), file=file)

    async def complete(self, path: str, body: dict) -> dict:
        content = await self.reply(body["messages"][-1]["content"], body["max_tokens"])
        return {
            "choices": [{"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": "stop"}]
        }

    async def start(self, bundle: object) -> None: ...

    async def accept(self, bundle: object) -> None: ...

    async def close(self) -> None: ...

    async def is_ready(self) -> bool:
        return True
