import shlex
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from guard.register.location import RegisterLocation
from probes.errors import UserError
from unlearn_guard.commands.options import Device, Dtype, Template, Tokenizer, WithoutBase, model_options
from unlearn_guard.commands.requests.options import RegisterKeyFile, RegisterOption, open_bundle
from unlearn_guard.commands.server_options import server_config, with_server_options

SERVE_CONTEXT = {"auto_envvar_prefix": "UNLEARN_GUARD"}


@with_server_options
def serve(
    bundle: Annotated[
        Path, typer.Argument(envvar="UNLEARN_GUARD_BUNDLE", help="A folder written by fit, or the word demo.")
    ],
    for_vllm: Annotated[list[str] | None, typer.Argument(metavar="[-- VLLM ARGUMENTS]", show_default=False)] = None,
    host: Annotated[str, typer.Option(help="The public port's address.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="For the OpenAI routes.", min=0, max=65535)] = 8000,
    admin_host: Annotated[str, typer.Option(help="The admin port's address.")] = "127.0.0.1",
    admin_port: Annotated[int, typer.Option(help="For metrics, scores and the console.", min=0, max=65535)] = 9000,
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
    workers: Annotated[int, typer.Option(min=1, max=64, help="Processes that take callers, each on a core.")] = 1,
    register: RegisterOption = None,
    register_key_file: RegisterKeyFile = None,
    without_base: WithoutBase = False,
    device: Device = "auto",
    dtype: Dtype = "auto",
    tokenizer: Tokenizer = None,
    template: Template = None,
    **settings: Any,
) -> None:
    """Serve the unlearned model behind its guard, as an OpenAI-compatible endpoint.

    Every option can also be set in the environment, as UNLEARN_GUARD_<OPTION>.
    """
    from probes.progress import say
    from serving.ports import Ports

    if upstream and engine:
        raise UserError("Give --engine or --upstream, not both.")
    vllm_arguments = _split(vllm_args) + (for_vllm or [])
    if vllm_arguments and engine != "vllm":
        raise UserError("Extra arguments are for vLLM, and need --engine vllm.")
    if workers > 1 and not (upstream or engine == "vllm"):
        raise UserError("--workers needs --upstream or --engine vllm. The embedded engine already uses every core.")
    opened = open_bundle(bundle)
    options = model_options(device, dtype, tokenizer, template, settings["system"], without_base)
    config = server_config(
        settings | {"system": opened.manifest.settings.system if options.system is None else options.system}
    )
    if config.admin_key is not None and config.admin_key == config.api_key:
        raise UserError("--api-key and --admin-key must differ, or every caller could read and change the register.")
    ports = Ports.bind(host, port, admin_host, admin_port)
    location = _checked(RegisterLocation.of(bundle, register, register_key_file))
    say(f"Loading {bundle}")

    import torch

    from guard.bundle.models import find_model, with_stored_options
    from guard.loaded import LoadedBundle
    from serving.engines.base import Engine
    from serving.engines.embedded import Embedded
    from serving.engines.upstream import Upstream
    from serving.engines.vllm import SupervisedVllm
    from serving.server import Server
    from serving.service import Service
    from serving.worker_process import WorkerProcess
    from serving.workers.pool import WorkerPool

    options = with_stored_options(options, opened.manifest.settings)
    generator: Engine
    if upstream:
        generator = Upstream(upstream, config.upstream_timeout, config.upstream_key, upstream_model)
    elif engine == "vllm":
        source, with_base = find_model(opened, "unlearned", model), not (config.base_upstream or config.local_recall)
        generator = SupervisedVllm(
            source, options, served_model_name, config.upstream_timeout, vllm_command, vllm_arguments, with_base
        )
    else:
        generator = Embedded(find_model(opened, "unlearned", model), options, served_model_name)
    pool = None
    if isinstance(generator, Upstream) and workers > 1:
        torch.set_num_threads(threads := max(1, torch.get_num_threads() // workers))
        run = WorkerProcess(opened.folder, generator.for_another_process(), config, options, model, location, threads)
        pool = WorkerPool(run, workers - 1)
    loaded = LoadedBundle.of(opened, options, model, load_whole=False).warmed_up()
    Server(Service(loaded, generator, config, options, model, location, pool), ports).run()


def _checked(location: RegisterLocation) -> RegisterLocation:
    """A lost register, or a wrong key or address, should stop the start before the models are loaded."""
    from guard.register.store import Register

    with closing(Register(location)) as register:
        register.require_no_loss()
    return location


def _split(arguments: str) -> list[str]:
    try:
        return shlex.split(arguments)
    except ValueError as error:
        raise UserError(f"--vllm-args: {error}.") from None
