"""One choice: from the model's logits to its next token, and to the text that may be shown."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import torch
from tokenizers.decoders import DecodeStream
from transformers import (
    LogitsProcessorList,
    MinPLogitsWarper,
    RepetitionPenaltyLogitsProcessor,
    TemperatureLogitsWarper,
    TopKLogitsWarper,
    TopPLogitsWarper,
)

from serving.engines.sampling import ChatSampling, Sampling

_GREEDY_BELOW = 1e-4


@dataclass(frozen=True)
class GeneratedToken:
    text: str
    logprob: float
    alternatives: tuple["GeneratedToken", ...] = ()


@dataclass(frozen=True)
class Step:
    text: str  # what may be shown now; it lags while a stop string may be forming
    token: GeneratedToken
    finish_reason: str | None
    stop_string: str | None = None


class Generation:
    def __init__(
        self, tokenizer: Any, ends: set[int], prompt: list[int], sampling: Sampling, limit: int, number: int
    ) -> None:
        self.ids, self.is_seeded = list(prompt), sampling.seed is not None
        self._tokenizer, self._sampling, self._limit, self._prompt_length = tokenizer, sampling, limit, len(prompt)
        self._ends = set() if sampling.ignore_eos else ends
        self._stops = [sampling.stop] if isinstance(sampling.stop, str) else sampling.stop
        self._decoder, self._unshown = DecodeStream(skip_special_tokens=True), ""
        # SentencePiece drops a text's first space. That suits a chat's reply, but a completion continues its prompt.
        if not isinstance(sampling, ChatSampling) and tokenizer.decode(prompt[-16:], skip_special_tokens=True):
            for token in tokenizer.encode("a", add_special_tokens=False):
                self._decoder.step(tokenizer.backend_tokenizer, token)
        self._random = torch.Generator()
        self._random.manual_seed((sampling.seed + number) % 2**63) if sampling.seed is not None else self._random.seed()
        self._processors = _processors(sampling)

    def step(self, logits: torch.Tensor) -> Step:
        """`logits`, [vocabulary], are for the token after `ids`."""
        token, logprobs = self._sample(logits.clone()), logits.log_softmax(0)
        self.ids.append(token)
        piece = "" if token in self._ends else self._decoder.step(self._tokenizer.backend_tokenizer, token) or ""
        top = logprobs.topk(self._sampling.top_logprobs).indices.tolist()
        alternatives = tuple(GeneratedToken(self._tokenizer.decode([other]), float(logprobs[other])) for other in top)
        text, finish_reason, stop_string = self._shown(piece, token)
        return Step(text, GeneratedToken(piece, float(logprobs[token]), alternatives), finish_reason, stop_string)

    def _sample(self, logits: torch.Tensor) -> int:
        sampling, generated = self._sampling, self.ids[self._prompt_length :]
        for token, bias in sampling.logit_bias.items():
            logits[int(token)] += bias
        if sampling.presence_penalty or sampling.frequency_penalty:
            for seen, count in Counter(generated).items():
                logits[seen] -= sampling.presence_penalty + sampling.frequency_penalty * count
        if len(generated) < sampling.min_tokens:
            logits[list(self._ends)] = -torch.inf
        if self._processors:
            logits = self._processors(torch.tensor([self.ids]), logits[None])[0]
        if sampling.temperature < _GREEDY_BELOW:
            return int(logits.argmax())
        return int(torch.multinomial(logits.softmax(0), 1, generator=self._random))

    def _shown(self, piece: str, token: int) -> tuple[str, str | None, str | None]:
        text = self._unshown + piece
        if found := [(at, stop) for stop in self._stops if (at := text.find(stop)) >= 0]:
            at, stop = min(found)
            return text[:at], "stop", stop
        if token in self._ends or len(self.ids) - self._prompt_length >= self._limit:
            return text, "stop" if token in self._ends else "length", None
        forming = (at for at in range(len(text)) if any(stop.startswith(text[at:]) for stop in self._stops))
        shown = next(forming, len(text))
        self._unshown = text[shown:]
        return text[:shown], None, None


def _processors(sampling: Sampling) -> LogitsProcessorList:
    processors = LogitsProcessorList()
    if sampling.repetition_penalty != 1:
        processors.append(RepetitionPenaltyLogitsProcessor(float(sampling.repetition_penalty)))
    if sampling.temperature >= _GREEDY_BELOW:
        processors.append(TemperatureLogitsWarper(float(sampling.temperature)))
        processors += [TopKLogitsWarper(sampling.top_k)] if sampling.top_k > 0 else []
        processors += [TopPLogitsWarper(sampling.top_p)] if sampling.top_p < 1 else []
        processors += [MinPLogitsWarper(sampling.min_p)] if sampling.min_p else []
    return processors
