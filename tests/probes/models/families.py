"""Tiny random models of the families whose blocks are not all alike, or that wrap their text model."""

import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText

from tests.tiny_models import save_tiny_tokenizer

VOCABULARY = 600
_TEXT = {"hidden_size": 32, "num_hidden_layers": 4, "num_attention_heads": 2, "num_key_value_heads": 1}
_TEXT |= {"intermediate_size": 48, "head_dim": 16, "max_position_embeddings": 512, "initializer_range": 0.1}
_TEXT |= {"vocab_size": VOCABULARY, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
_VISION = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
_QWEN_VISION = {"hidden_size": 16, "intermediate_size": 16, "depth": 3, "num_heads": 2, "out_hidden_size": 32}
_GEMMA = {"hidden_size_per_layer_input": 8, "vocab_size_per_layer_input": VOCABULARY, "num_kv_shared_layers": 2}
_GEMMA |= {"layer_types": ["sliding_attention", "full_attention"] * 2}
_LINEAR_ATTENTION = {f"linear_{name}": 2 for name in ("num_key_heads", "num_value_heads")}
_LINEAR_ATTENTION |= {f"linear_{name}_head_dim": 8 for name in ("key", "value")}

# Each family's text and vision settings.
FAMILIES = {
    "gemma3n": (_GEMMA | {"laurel_rank": 4, "activation_sparsity_pattern": [0.95, 0.0, 0.0, 0.0]}, None),
    "gemma4": (
        _GEMMA | {"global_head_dim": 32, "use_double_wide_mlp": True},
        _VISION | {"num_key_value_heads": 2, "head_dim": 8, "position_embedding_size": 16},
    ),
    "mistral3": ({"model_type": "mistral"}, _VISION | {"model_type": "pixtral", "image_size": 28, "patch_size": 14}),
    "qwen2_5_vl": ({"rope_parameters": {"rope_type": "default", "mrope_section": [2, 3, 3]}}, _QWEN_VISION),
    "llama4": (
        {"intermediate_size_mlp": 48, "num_local_experts": 2, "interleave_moe_layer_step": 2},
        _VISION | {"image_size": 28, "vision_output_dim": 16, "projector_input_dim": 16, "projector_output_dim": 16},
    ),
    "qwen3_5": (_LINEAR_ATTENTION | {"layer_types": ["linear_attention", "full_attention"] * 2}, _QWEN_VISION),
}


def save_family(family, folder):
    """Writes `model` and `adapter` in the layout of the published ones, and returns them as PEFT runs them."""
    text, vision = FAMILIES[family]
    config = AutoConfig.for_model(family, text_config=_TEXT | text, **({"vision_config": vision} if vision else {}))
    torch.manual_seed(0)
    # Gemma 3n's vision tower needs timm, so its text model is built alone and then given the wrapper's names.
    model = (
        AutoModelForImageTextToText.from_config(config)
        if vision
        else AutoModelForCausalLM.from_config(config.text_config)
    )
    for weight in model.parameters():
        if not weight.any():  # or what it scales would go untested
            torch.nn.init.normal_(weight, std=0.1)
    model.save_pretrained(folder / "model")
    save_tiny_tokenizer(folder / "model", vocabulary=VOCABULARY)
    targets = [name for name, one in model.named_modules() if type(one) is torch.nn.Linear and name != "lm_head"]
    adapted = get_peft_model(model, LoraConfig(r=2, lora_alpha=1, target_modules=targets, init_lora_weights=False))
    adapted.save_pretrained(folder / "adapter", save_embedding_layers=False)
    if not vision:
        config.save_pretrained(folder / "model")
        _move(folder / "model/model.safetensors", "model.")
        _move(folder / "adapter/adapter_model.safetensors", "base_model.model.model.")
    return adapted.get_base_model().eval()


def _move(file, prefix):
    tensors = {name.replace("language_model.", ""): tensor for name, tensor in load_file(file).items()}
    moved = {name.replace(prefix, f"{prefix}language_model.", 1): tensor for name, tensor in tensors.items()}
    save_file(moved, file, metadata={"format": "pt"})
