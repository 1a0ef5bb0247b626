import secrets
from pathlib import Path
from typing import Annotated

import typer

from unlearn_guard.commands.options import Device, Dtype, System, Template, Tokenizer, model_options

DEMO_DATA = Path(__file__).resolve().parent.parent / "demo_data"
DEMO_BUNDLE = DEMO_DATA / "guard.bundle"
RECALL_BUNDLE = DEMO_DATA / "recall.bundle"


def demo(
    once: Annotated[bool, typer.Option("--once", help="Tell the story and exit.")] = False,
    port: Annotated[int | None, typer.Option(min=0, max=65535, show_default="8000; any free one with --once")] = None,
    admin_port: Annotated[int | None, typer.Option(min=0, max=65535, show_default="9000; likewise")] = None,
    device: Device = "auto",
    dtype: Dtype = "auto",
    tokenizer: Tokenizer = None,
    template: Template = None,
    system: System = None,
) -> None:
    """See a model that has "forgotten" someone leak, and the guard stop it. Then keep serving it."""
    from probes.progress import say
    from serving.ports import Ports

    public, admin = (
        usual * (not once) if given is None else given for given, usual in ((port, 8000), (admin_port, 9000))
    )
    ports = Ports.bind("127.0.0.1", public, "127.0.0.1", admin)
    say("Loading SmolLM2-135M-Instruct. The first run downloads it (270 MB).")

    import logging
    import shutil
    import tempfile

    from guard.bundle.store import Bundle
    from guard.loaded import LoadedBundle
    from serving.config import Config
    from serving.server import Server
    from serving.service import Service
    from serving.telemetry.decisions import log
    from unlearn_guard.api import Guard
    from unlearn_guard.story import Story

    options = model_options(device, dtype, tokenizer, template, system)
    with tempfile.TemporaryDirectory(prefix="unlearn-guard-") as scratch:
        # A copy, so that a request or a threshold is not written into the installed package.
        data = shutil.copytree(DEMO_DATA, Path(scratch) / "demo", copy_function=shutil.copyfile)
        bundle = Bundle.open(data / RECALL_BUNDLE.name)
        story = Story(bundle, data / "story.json", options)
        engine = story.tell_of_the_leak(Guard(LoadedBundle.load(data / DEMO_BUNDLE.name, options)))
        config = Config(admin_key=secrets.token_urlsafe(9), system=system)
        server = Server(Service(LoadedBundle.of(bundle, options), engine, config, options), ports)
        log.setLevel(logging.WARNING)

        async def go_on() -> None:
            await story.tell_of_the_guard(ports, config)
            if once:
                server.stop()
            else:
                story.invite(ports, config)

        server.run(on_ready=go_on)
