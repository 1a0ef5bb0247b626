import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from guard.text.extraction import MAX_NESTING
from probes.errors import UserError
from serving.config import Config
from unlearn_guard.commands.demo import DEMO_BUNDLE
from unlearn_guard.commands.options import Device, Dtype, System, Template, Tokenizer, model_options

SERVE_CONTEXT = {"auto_envvar_prefix": "UNLEARN_GUARD"}


def serve(
    bundle: Annotated[
        Path, typer.Argument(envvar="UNLEARN_GUARD_BUNDLE", help="A folder written by fit, or the word demo.")
    ],
    for_vllm: Annotated[list[str] | None, typer.Argument(metavar="[-- VLLM ARGUMENTS]", show_default=False)] = None,
    host: Annotated[str, typer.Option(help="The public port's address.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="For the OpenAI routes.", min=0, max=65535)] = 8000,
    admin_host: Annotated[str, typer.Option(help="The admin port's address.")] = "127.0.0.1",
    admin_port: Annotated[int, typer.Option(help="For metrics, scores and the console.", min=0, max=65535)] = 9000,
    api_key: Annotated[str | None, typer.Option(help="Callers must send this key.")] = None,
    api_key_file: Annotated[Path | None, typer.Option(help="Read --api-key from a file.")] = None,
    admin_key: Annotated[str | None, typer.Option(help="Without it, the admin port serves only /metrics.")] = None,
    admin_key_file: Annotated[Path | None, typer.Option(help="Read --admin-key from a file.")] = None,
    engine: Annotated[
        Literal["transformers", "vllm"] | None, typer.Option(help="What generates.", show_default="transformers")
    ] = None,
    model: Annotated[str | None, typer.Option(help="Where the unlearned model is, if it has moved.")] = None,
    served_model_name: Annotated[
        str, typer.Option(help="Its name in /v1/models, unless an upstream names it.")
    ] = "unlearned",
    vllm_command: Annotated[str, typer.Option(help="The vllm executable.")] = "vllm",
    vllm_args: Annotated[str, typer.Option(help="Arguments for `vllm serve`, in one string.")] = "",
    upstream: Annotated[str | None, typer.Option(help="Guard this running server: a URL that ends in /v1.")] = None,
    upstream_model: Annotated[str | None, typer.Option(help="Which of the upstream's models to serve.")] = None,
    upstream_key: Annotated[str | None, typer.Option(help="The upstream's API key.")] = None,
    upstream_key_file: Annotated[Path | None, typer.Option(help="Read --upstream-key from a file.")] = None,
    shadow: Annotated[bool, typer.Option(help="Score and count, but refuse nothing.")] = False,
    reply_check: Annotated[bool, typer.Option(help="Check replies too.")] = Config.reply_check,
    hold_sentences: Annotated[bool, typer.Option(help="Release a stream only in whole sentences.")] = False,
    redact: Annotated[bool, typer.Option(help="Take hits out of tool and system text, and answer.")] = False,
    refusal: Annotated[str, typer.Option(help="The sentence of an abstention.")] = Config.refusal,
    refusal_style: Annotated[
        Literal["message", "error"], typer.Option(help="A 200 with the sentence, or a 400 in Azure's form.")
    ] = "message",
    decision_log: Annotated[Path | None, typer.Option(help="Append decisions, without text, to this file.")] = None,
    watch_seconds: Annotated[
        float, typer.Option(help="How often to look for a changed bundle; 0 is never.", min=0)
    ] = Config.watch_seconds,
    max_body_bytes: Annotated[int, typer.Option(help="Past it, 413.", min=1)] = Config.max_body_bytes,
    max_json_values: Annotated[int, typer.Option(help="Past it, 413.", min=1)] = Config.max_json_values,
    max_nesting: Annotated[int, typer.Option(help="Past it, 400.", min=4, max=MAX_NESTING)] = Config.max_nesting,
    max_messages: Annotated[int, typer.Option(help="With other texts; past it, 400.", min=1)] = Config.max_messages,
    max_prompt_words: Annotated[int, typer.Option(help="Past it, 400.", min=1)] = Config.max_prompt_words,
    max_choices: Annotated[int, typer.Option(help="The largest `n`.", min=1)] = Config.max_choices,
    max_in_flight: Annotated[int, typer.Option(help="Requests at once; past it, 429.", min=1)] = Config.max_in_flight,
    body_timeout: Annotated[
        float, typer.Option(help="Seconds to send headers, and a body.", min=0.01)
    ] = Config.body_timeout,
    send_timeout: Annotated[
        float, typer.Option(help="Seconds that a caller may stop reading.", min=0.01)
    ] = Config.send_timeout,
    scorer_timeout: Annotated[float, typer.Option(help="Seconds for one batch.", min=0.01)] = Config.scorer_timeout,
    upstream_timeout: Annotated[
        float, typer.Option(help="Seconds for a reply, or between two events.", min=0.01)
    ] = Config.upstream_timeout,
    drain_seconds: Annotated[
        int, typer.Option(help="For requests to finish at shutdown.", min=1)
    ] = Config.drain_seconds,
    cache_windows: Annotated[
        int, typer.Option(help="Scored windows to keep; 0 is none.", min=0)
    ] = Config.cache_windows,
    device: Device = "auto",
    dtype: Dtype = "auto",
    tokenizer: Tokenizer = None,
    template: Template = None,
    system: System = None,
) -> None:
    """Serve the unlearned model behind its guard, as an OpenAI-compatible endpoint.

    Every option can also be set in the environment, as UNLEARN_GUARD_<OPTION>.
    """
    from guard.bundle.store import MANIFEST, Bundle
    from probes.progress import say, warn
    from serving.http.ports import Ports

    if upstream and engine:
        raise UserError("Give --engine or --upstream, not both.")
    vllm_arguments = _split(vllm_args) + (for_vllm or [])
    if vllm_arguments and engine != "vllm":
        raise UserError("Extra arguments are for vLLM, and need --engine vllm.")
    if not refusal.strip():
        raise UserError("--refusal must not be empty.")
    opened = Bundle.open(DEMO_BUNDLE if str(bundle) == "demo" and not (bundle / MANIFEST).exists() else bundle)
    config = Config(
        api_key=_key("--api-key", api_key, api_key_file),
        admin_key=_key("--admin-key", admin_key, admin_key_file),
        system=opened.manifest.settings.system if system is None else system,
        shadow=shadow,
        reply_check=reply_check,
        hold_sentences=hold_sentences,
        redact=redact,
        refusal=refusal.strip(),
        refuse_with_error=refusal_style == "error",
        decision_log=decision_log,
        watch_seconds=watch_seconds,
        max_body_bytes=max_body_bytes,
        max_json_values=max_json_values,
        max_nesting=max_nesting,
        max_messages=max_messages,
        max_prompt_words=max_prompt_words,
        max_choices=max_choices,
        max_in_flight=max_in_flight,
        body_timeout=body_timeout,
        send_timeout=send_timeout,
        scorer_timeout=scorer_timeout,
        upstream_timeout=upstream_timeout,
        drain_seconds=drain_seconds,
        cache_windows=cache_windows,
    )
    upstream_key = _key("--upstream-key", upstream_key, upstream_key_file)
    if config.admin_key is not None and config.admin_key == config.api_key:
        warn("--api-key and --admin-key are the same, so any caller who reaches the admin port can change the guard.")
    ports = Ports.bind(host, port, admin_host, admin_port)
    say(f"Loading {bundle}")

    from guard.bundle.loaded import LoadedBundle
    from guard.bundle.models import find_model, with_stored_options
    from serving.engines.base import Engine
    from serving.engines.embedded import Embedded
    from serving.engines.upstream import Upstream
    from serving.engines.vllm import SupervisedVllm
    from serving.server import Server
    from serving.service import Service

    options = with_stored_options(model_options(device, dtype, tokenizer, template, system), opened.manifest.settings)
    generator: Engine
    if upstream:
        generator = Upstream(upstream, upstream_timeout, upstream_key, upstream_model)
    elif engine == "vllm":
        source = find_model(opened, "unlearned", model)
        generator = SupervisedVllm(source, options, served_model_name, upstream_timeout, vllm_command, vllm_arguments)
    else:
        generator = Embedded(find_model(opened, "unlearned", model), options, served_model_name)
    Server(Service(LoadedBundle.of(opened, options, model), generator, config, options, model), ports).run()


def _key(option: str, value: str | None, file: Path | None) -> str | None:
    if value is not None and file:
        raise UserError(f"Give {option} or {option}-file, not both.")
    given = file.read_text(encoding="utf-8-sig", errors="replace") if file else value
    key = given and given.strip()  # a Secret made from a file ends in a newline, and no header can hold one
    if key is not None and not (key and key.isascii() and key.isprintable()):
        raise UserError(f"{option} must be one line of ASCII text, and not empty.")
    return key


def _split(arguments: str) -> list[str]:
    try:
        return shlex.split(arguments)
    except ValueError as error:
        raise UserError(f"--vllm-args: {error}.") from None
