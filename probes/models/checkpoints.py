"""Loading models and tokenizers, with adapters merged, and exporting the result."""

import json
import re
import warnings
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError, safe_open
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from probes.atomic import new_folder
from probes.errors import UserError, first_line
from probes.models import architectures
from probes.models.fingerprints import fingerprint, stored_hash
from probes.models.options import ModelOptions
from probes.models.sources import ADAPTER_CONFIG, ORIGIN_FILE, Part, Source, find_part, read_json, weight_files

# Leaving blocks out is deliberate, and weights that are really missing are an error below.
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
_TOKENIZER_FILES = ("tokenizer.json", "tokenizer.model", "vocab.json")
_PLAIN_TEMPLATE = (
    "{{ bos_token or '' }}{% for message in messages %}"
    "{{ message.role | capitalize }}: {{ message.content }}{{ eos_token if message.role == 'assistant' else '' }}"
    "{{ '\\n' }}{% endfor %}{% if add_generation_prompt %}Assistant:{% endif %}"
)


def pick_device(options: ModelOptions) -> torch.device:
    if options.device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=options.device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise UserError(f"--device {options.device} cannot be used: {first_line(error)}") from None


def pick_dtype(options: ModelOptions) -> torch.dtype:
    if options.dtype == "auto":
        return torch.bfloat16 if pick_device(options).type == "cuda" else torch.float32
    if options.dtype not in _DTYPES:
        raise UserError(f"--dtype must be auto, {', '.join(_DTYPES)}; got '{options.dtype}'.")
    return _DTYPES[options.dtype]


def require_local_code(config: dict[str, Any], owner: str) -> None:
    """Whatever `trust_remote_code` says, transformers fetches and imports a kernel that a configuration names."""
    for key, value in config.items():
        if "implementation" in key and "/" in str(value):
            raise UserError(f"{owner} asks for code from the hub, which is never run. Remove `{key}` from its config.")
        if isinstance(value, dict):
            require_local_code(value, owner)


def load_config(source: Source) -> Any:
    require_local_code(read_json(source.base.folder / "config.json"), source.base.name)
    try:
        return AutoConfig.from_pretrained(source.base.folder, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise UserError(f"{source.base.name} has a config.json that cannot be used: {first_line(error)}") from None


def load_tokenizer(source: Source, options: ModelOptions) -> Any:
    """The model's tokenizer, always with a chat template: the user's, the model's, or a plain one."""
    own = (part for part in reversed(source.parts) if any((part.folder / name).is_file() for name in _TOKENIZER_FILES))
    part = find_part(options.tokenizer) if options.tokenizer else next(own, None)
    if part is None:
        raise UserError(f"{source} has no tokenizer files. Name a model that has them with --tokenizer.")
    try:
        tokenizer = AutoTokenizer.from_pretrained(part.folder, trust_remote_code=False)
    except Exception as error:
        raise UserError(f"The tokenizer of {part.name} could not be loaded: {first_line(error)}") from None
    tokenizer.chat_template = options.template or tokenizer.chat_template or _PLAIN_TEMPLATE
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    return tokenizer


def has_template(source: Source) -> bool:
    return load_tokenizer(source, ModelOptions()).chat_template != _PLAIN_TEMPLATE


def load_model(source: Source, options: ModelOptions, block_count: int | None = None) -> Any:
    """The causal language model with its adapters merged, ready for inference; only its first blocks if asked."""
    config = load_config(source)
    is_cut = block_count is not None and block_count < architectures.depth(config)
    if block_count is not None:
        config = architectures.cut_to(config, block_count)
    weight_files(source.base)
    dtype, device = pick_dtype(options), pick_device(options)
    try:
        model, report = AutoModelForCausalLM.from_pretrained(
            source.base.folder,
            config=config,
            dtype=dtype,
            device_map=device,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise UserError(f"{source.base.name} could not be loaded as a language model: {first_line(error)}") from None
    if report["missing_keys"]:
        raise UserError(f"{source.base.name} lacks weights, such as {min(report['missing_keys'])}.")
    for adapter in source.adapters:
        model = _merged(model, adapter, block_count if is_cut else None)
    return model.eval().requires_grad_(False)


def require_same_family(first: Source, second: Source, options: ModelOptions) -> None:
    one, other = (architectures.shape(load_config(source)) for source in (first, second))
    for name in one:
        if one[name] != other[name]:
            raise UserError(f"{first} and {second} differ in architecture: {name} is {one[name]} and {other[name]}.")
    if load_tokenizer(first, options).get_vocab() != load_tokenizer(second, options).get_vocab():
        raise UserError(f"{first} and {second} have different tokenizers, so they cannot read the same tokens.")


def export(source: Source, options: ModelOptions, out: Path) -> None:
    """Write the merged model as a plain folder, which remembers the fingerprint of what it was made from."""
    with new_folder(out) as folder:
        save_model(load_model(source, options), load_tokenizer(source, options), folder)
        made_from = {"fingerprint": fingerprint(source), "tensors": stored_hash(Part(str(out), folder))}
        (folder / ORIGIN_FILE).write_text(json.dumps(made_from, indent=2))


def save_model(model: Any, tokenizer: Any, folder: Path) -> None:
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def _merged(model: Any, adapter: Part, block_count: int | None) -> Any:
    from peft import PeftConfig, get_peft_model, set_peft_model_state_dict

    (file,) = weight_files(adapter)
    if read_json(adapter.folder / ADAPTER_CONFIG).get("megatron_config"):  # PEFT would import the module that it names
        raise UserError(f"The adapter {adapter.name} is for Megatron, which is not supported.")
    try:
        with safe_open(file, "pt") as stored:
            names = [name for name in stored.keys() if _is_loaded(name, block_count)]  # noqa: SIM118
            tensors = {name: stored.get_tensor(name) for name in names}
        if not tensors:
            return model  # it changes only later blocks
        with warnings.catch_warnings(action="ignore"):
            adapted = get_peft_model(model, PeftConfig.from_pretrained(adapter.folder))
            result = set_peft_model_state_dict(adapted, tensors)
            if result.unexpected_keys:
                raise ValueError(f"the model has no place for {result.unexpected_keys[0]}")
            # PEFT leaves such a layer as it was initialised, so the model would not be the one that was trained.
            if missing := [name for name in result.missing_keys if ".lora_" in name]:
                raise ValueError(f"it lacks {missing[0]}")
            return adapted.merge_and_unload()
    except (ValueError, TypeError, KeyError, RuntimeError, AttributeError, SafetensorError) as error:
        cause = " ".join(str(error).split())[:300]
        raise UserError(f"The adapter {adapter.name} does not fit the model before it: {cause}") from None


def _is_loaded(tensor_name: str, block_count: int | None) -> bool:
    block = re.search(r"\.(?:layers|h|blocks)\.(\d+)\.", tensor_name)
    return block_count is None or block is None or int(block[1]) < block_count
