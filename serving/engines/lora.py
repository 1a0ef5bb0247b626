"""Serving the unlearned model as an adapter, so that one vLLM gives recall both of its streams."""

from guard.bundle.store import Bundle
from probes.models.fingerprints import fingerprint
from probes.models.sources import ADAPTER_CONFIG, Source, read_json

_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)  # what --max-lora-rank takes
_PLAIN_MODULES = {
    "q_proj",
    "k_proj",
    "v_proj",
    "o_proj",
    "gate_proj",
    "up_proj",
    "down_proj",
    "qkv_proj",
    "gate_up_proj",
}
# vLLM rejects these, or silently computes something else.
_NOT_PLAIN = (
    *("use_dora", "lora_bias", "modules_to_save", "rank_pattern", "alpha_pattern"),
    *("trainable_token_indices", "target_parameters", "layer_replication", "alora_invocation_tokens"),
)


def as_adapter(source: Source, bundle: Bundle, name: str) -> tuple[Source, list[str]] | None:
    """The base model and vLLM's arguments, if recall is on and the last part is a plain LoRA on that model."""
    settings = bundle.manifest.settings
    if not (settings.recall and source.adapters) or "=" in name:
        return None
    base, adapter = Source(source.base, source.adapters[:-1]), source.adapters[-1].folder
    config = read_json(adapter / ADAPTER_CONFIG)
    targets = config.get("target_modules")
    is_plain = (
        config.get("peft_type") == "LORA"
        and config.get("bias", "none") == "none"
        and not any(map(config.get, _NOT_PLAIN))
        and isinstance(targets, list)
        and {target.rpartition(".")[2] for target in targets} <= _PLAIN_MODULES
    )
    rank = next((one for one in _RANKS if one >= config["r"]), None) if is_plain else None
    if rank is None or "=" in str(adapter) or "," in str(adapter) or fingerprint(base) != settings.base.fingerprint:
        return None
    # In a batch with both models, vLLM on a CPU gives the base one the adapter in its last slot, so that stays empty.
    return base, [
        "--enable-lora",
        "--max-loras",
        "2",
        "--max-lora-rank",
        str(rank),
        "--lora-modules",
        f"{name}={adapter}",
    ]
