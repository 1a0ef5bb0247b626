# litellm --config deploy/litellm/config-live.yaml
# Chat streams flow as they are generated. Requests with tools are refused; use config.yaml for agents.
model_list:
  - model_name: unlearned
    litellm_params:
      model: openai/unlearned
      api_base: os.environ/MODEL_URL
      api_key: os.environ/MODEL_KEY

guardrails:
  - guardrail_name: unlearn-guard
    litellm_params:
      guardrail: generic_guardrail_api
      api_base: os.environ/GUARD_ADMIN_URL
      api_key: os.environ/GUARD_ADMIN_KEY
      mode: [pre_call, post_call]
      default_on: true # or it runs only for callers who ask for it
      unreachable_fallback: fail_closed
      # LiteLLM sends only the text that the guard has released.
      streaming_transform_mode: incremental_diff
      # Its other routes ignore that mode, and would send the chunks between two checks unchecked.
      streaming_sampling_rate: 1
      # It also sends tool calls unchecked in that mode, so this tells the guard to refuse tools.
      headers:
        x-unlearn-guard-streams: live

general_settings:
  master_key: os.environ/LITELLM_MASTER_KEY
