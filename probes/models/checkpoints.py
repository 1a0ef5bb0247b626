"""Loading models and tokenizers, with adapters merged, and exporting the result."""

import json
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError, safe_open
from transformers import AutoConfig, AutoTokenizer

from probes.atomic import new_folder
from probes.errors import UserError, first_line
from probes.models import architectures, quantisation
from probes.models.adapters import merged
from probes.models.fingerprints import fingerprint, stored_hash
from probes.models.options import ModelOptions
from probes.models.sources import ORIGIN_FILE, Part, Source, find_part, read_json, weight_files

# Leaving blocks out is deliberate, and weights that are really missing are an error below.
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
_TOKENIZER_FILES = ("tokenizer.json", "tokenizer.model", "vocab.json", "tekken.json")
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
        # Where mistral-common is installed, as beside vLLM, its tokenizer would be chosen. It takes no template.
        tokenizer = AutoTokenizer.from_pretrained(part.folder, trust_remote_code=False, mistral_format=False)
    except Exception as error:
        raise UserError(f"The tokenizer of {part.name} could not be loaded: {first_line(error)}") from None
    tokenizer.chat_template = (
        options.template or tokenizer.chat_template or _processor_template(part) or _PLAIN_TEMPLATE
    )
    if tokenizer.eos_token is None and (part.folder / "tekken.json").is_file():  # which alone gives tokens no roles
        tokenizer.bos_token, tokenizer.eos_token = "<s>", "</s>"
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    return tokenizer


def _processor_template(part: Part) -> str | None:
    """Where multimodal models keep it."""
    file = part.folder / "chat_template.json"
    return read_json(file).get("chat_template") if file.is_file() else None


def has_template(source: Source) -> bool:
    return load_tokenizer(source, ModelOptions()).chat_template != _PLAIN_TEMPLATE


def load_model(source: Source, options: ModelOptions, block_count: int | None = None, unpacked: bool = False) -> Any:
    """The causal language model with its adapters merged, ready for inference; only its first blocks if asked.

    `unpacked` is for those who change weights: a quantised checkpoint gives plain ones, as it does when cut or merged.
    """
    config = load_config(source)
    is_cut = block_count is not None and block_count < architectures.depth(config)
    is_multimodal = config.get_text_config() is not config
    method = quantisation.quantisation_method(config)
    unpacked = unpacked or block_count is not None or bool(source.adapters)
    if unpacked:
        quantisation.ask_for_plain_weights(config, source.base.name)
    if block_count is not None:
        config = architectures.cut_to(config, block_count)
    model = _pretrained(source.base, config, options)
    if method and unpacked:
        model = quantisation.with_plain_weights(model, method)
    for adapter in source.adapters:
        model = merged(model, adapter, is_cut, is_multimodal)
    return model.eval().requires_grad_(False)


def _pretrained(part: Part, config: Any, options: ModelOptions) -> Any:
    files, method = weight_files(part), quantisation.quantisation_method(config)
    dtype, device = pick_dtype(options), pick_device(options)
    loader, config = architectures.loader(config)
    try:
        model, report = loader.from_pretrained(
            part.folder,
            config=config,
            dtype=dtype,
            device_map=device,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
            ignore_mismatched_sizes=True,  # they are dealt with below
        )
    except (OSError, ValueError, RuntimeError, ImportError, SafetensorError) as error:
        if method:
            raise quantisation.cannot_load(part.name, method, error) from None
        raise UserError(f"{part.name} could not be loaded as a language model: {first_line(error)}") from None
    if report["missing_keys"]:
        raise UserError(f"{part.name} lacks weights, such as {min(report['missing_keys'])}.")
    for name, *_ in sorted(report["mismatched_keys"]):
        stored = _stored_tensor(files, name) if architectures.is_cut_with_blocks(name) else None
        cut = None if stored is None else architectures.cut_tensor(name, stored, config)
        if cut is None or cut.shape != model.get_parameter(name).shape:
            raise UserError(f"{part.name} has weights of another shape than its config.json says, such as {name}.")
        model.get_parameter(name).data.copy_(cut)
    return model


def _stored_tensor(files: list[Path], name: str) -> torch.Tensor | None:
    """By its module's own name, since a wrapper's prefix may differ."""
    ending = ".".join(name.split(".")[-2:])
    for file in files:
        with safe_open(file, "pt") as stored:
            for key in stored.keys():  # noqa: SIM118
                if key.endswith(ending):
                    return stored.get_tensor(key)
    return None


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
