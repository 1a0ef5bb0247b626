# For a bundle fitted with --recall, where data/unlearned and data/base are both whole models.
# A second vLLM holds the base model, and the guard holds neither:
# docker compose -f deploy/compose.yaml -f deploy/compose.recall-base.yaml --profile vllm up
services:
  guard-vllm:
    environment:
      UNLEARN_GUARD_BASE_UPSTREAM: http://vllm-base:8000/v1

  # By default each takes less than half of the GPU, which they share.
  vllm:
    command: /data/unlearned --served-model-name unlearned --port 8000 ${VLLM_ARGS:---gpu-memory-utilization 0.45}

  # It still knows everything, so it too has no published port, and a network that only the guard can enter.
  vllm-base:
    extends: {file: compose.yaml, service: vllm}
    command: /data/base --served-model-name base --port 8000 ${VLLM_BASE_ARGS:---gpu-memory-utilization 0.45}
    volumes: !override
      - type: bind
        source: ${DATA:-./data}/base
        target: /data/base
        read_only: true
