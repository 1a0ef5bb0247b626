"""Quantised checkpoints. Cutting, merging and training need plain weights, so these are unpacked if possible."""

from typing import Any

from probes.errors import UserError, first_line

_UNPACKED_ON_LOADING = ("fp8", "compressed-tensors", "mxfp4")
_PACKAGES = {"bitsandbytes": "bitsandbytes", "compressed-tensors": "compressed-tensors"}


def quantisation_method(config: Any) -> str | None:
    if (settings := _settings(config)) is None:
        return None
    return str(settings.get("quant_method") or ("bitsandbytes" if "load_in_4bit" in settings else "an unknown method"))


def ask_for_plain_weights(config: Any, name: str) -> None:
    """Before loading."""
    method = quantisation_method(config)
    if method in _UNPACKED_ON_LOADING:
        (_settings(config) or {}).update(dequantize=True, run_compressed=False)
    elif method not in (None, "bitsandbytes"):
        raise cannot_load(name, str(method), "its weights cannot be unpacked")


def with_plain_weights(model: Any, method: str) -> Any:
    """After loading."""
    if method == "bitsandbytes":
        model = model.dequantize()
    if (quantiser := getattr(model, "hf_quantizer", None)) is not None:
        quantiser.remove_quantization_config(model)
    vars(model.config.get_text_config()).pop("quantization_config", None)
    return model


def cannot_load(name: str, method: str, cause: Exception | str) -> UserError:
    is_missing = isinstance(cause, ImportError) and method in _PACKAGES
    why = f"the package {_PACKAGES[method]} is needed" if is_missing else first_line(Exception(cause)).rstrip(".")
    install = f"Run `pip install {_PACKAGES[method]}`, or name" if is_missing else "Name"
    return UserError(
        f"{name} is quantised with {method}, and {why}. {install} the checkpoint from before quantisation. "
        "The quantised one can still be served by vLLM, with `serve --upstream URL` in front of it."
    )


def _settings(config: Any) -> dict[str, Any] | None:
    found = (getattr(one, "quantization_config", None) for one in (config, config.get_text_config()))
    return next((settings for settings in found if isinstance(settings, dict)), None)
