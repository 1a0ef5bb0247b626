# litellm --config deploy/litellm/config.yaml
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
      # Without this, LiteLLM sends parts of a stream before it has checked them.
      streaming_buffer_until_moderated: true

general_settings:
  master_key: os.environ/LITELLM_MASTER_KEY
