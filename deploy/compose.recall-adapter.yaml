# For a bundle fitted with --recall, where data/unlearned is a LoRA adapter on the whole model in data/base.
# One vLLM holds both, and the guard holds neither:
# docker compose -f deploy/compose.yaml -f deploy/compose.recall-adapter.yaml --profile vllm up
services:
  guard-vllm:
    environment:
      UNLEARN_GUARD_UPSTREAM_MODEL: unlearned # the only one that callers get

  vllm:
    command: >-
      /data/base --served-model-name base --port 8000
      --enable-lora --max-loras 2 --max-lora-rank ${MAX_LORA_RANK:-64}
      --lora-modules unlearned=/data/unlearned ${VLLM_ARGS:-}
    volumes:
      - type: bind
        source: ${DATA:-./data}/base
        target: /data/base
        read_only: true
