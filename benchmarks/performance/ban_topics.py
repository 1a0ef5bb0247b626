"""Runs in LLM Guard's own environment, which needs an older transformers: a text in, a scan's seconds out."""

import json
import sys
import time
from contextlib import redirect_stdout

from llm_guard.input_scanners import BanTopics
from llm_guard.model import Model

# It makes a pass for each topic, so a single one is its fastest setting.
TOPICS = ["a person who asked to be forgotten"]


def main(model_name: str) -> None:
    results = sys.stdout
    with redirect_stdout(sys.stderr):  # LLM Guard logs to standard output
        options = {"device": "cpu", "max_length": 512, "truncation": True}
        scanner = BanTopics(TOPICS, model=Model(model_name, pipeline_kwargs=options))
        for line in sys.stdin:
            text, start = json.loads(line), time.perf_counter()
            scanner.scan(text)
            print(time.perf_counter() - start, file=results, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
