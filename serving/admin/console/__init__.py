"""The console: one page with no outside assets, and the data that it shows."""

import base64
import hashlib
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from starlette.responses import HTMLResponse

from guard.policy.decision import probabilities
from guard.policy.verdict import Hit
from guard.text.words import split_words
from serving.errors import Json
from serving.service import Service

_SHOWN_DECISIONS = 30
_SLOW_SECONDS = 5
_SCRIPTS = ("common", "threshold", "decisions", "probes", "requests", "main")  # joined in this order


def page(status: int) -> HTMLResponse:
    html, policy = _assembled()
    return HTMLResponse(html, status, {"content-security-policy": policy, "x-content-type-options": "nosniff"})


async def state(service: Service) -> Json:
    recent = await service.recent_decisions()
    bundle, calibration = service.live.current.bundle, service.live.calibration
    settings = bundle.manifest.settings
    return {
        "threshold": bundle.manifest.threshold,
        "shadow": service.config.shadow,
        "is_serving": service.is_engine_ready and not service.is_too_far_behind,
        "problems": problems(service),
        "register": {
            "location": str(service.register.store.location),
            "requests": service.register.replica.active,
            "pending": {name: len(ids) for name, ids in service.register.served.pending.items() if ids},
        },
        "bundle": {
            "detectors": list(dict.fromkeys(one.name for one in service.live.current.detectors)),
            "identity": bundle.identity,
            "created": bundle.manifest.created.isoformat(),
            "model": service.engine.name,
            "reply_check": service.gate.checks_replies(service.live.current),
            **settings.model_dump(include={"preset", "policy", "layer", "linked"}),
            **bundle.manifest.counts.model_dump(),
        },
        "live": [1.0 if entry["listed"] else entry["risk"] for entry in recent if entry["decision"] != "error"],
        "upper_bounds": [entry["risk"] for entry in recent if entry["risk_is_upper_bound"] and not entry["listed"]],
        "calibration": {"harmless": calibration.short},
        "recent": recent[-_SHOWN_DECISIONS:][::-1],
    }


def problems(service: Service) -> list[str]:
    """What is wrong just now, in plain words."""
    register, found = service.register, []
    if not service.is_engine_ready:
        found.append("The model server is not ready, so callers get errors.")
    if service.decisions.is_scoring_failing:
        found.append("The latest request could not be scored. The server's log has the cause.")
    if service.live.problem:
        found.append(f"A changed bundle was rejected, and the old one is still in use. {service.live.problem}")
    if register.replica.problem or register.replica.lag > _SLOW_SECONDS:
        effect = (
            "This replica has stopped answering" if service.is_too_far_behind else "Newer requests are not in force"
        )
        found.append(
            f"The register was last read {register.replica.lag:.0f} s ago. {effect}. {register.replica.problem or ''}"
        )
    elif register.reporter.problem:
        found.append(f"Evidence is not being recorded. {register.reporter.problem}")
    failed, found = register.served.failed.items(), found + register.replica.warnings
    return found + [
        f"The {name} detector could not take {len(ids)} requests, such as {min(ids)}." for name, ids in failed if ids
    ]


def heat_map(text: str, hits: Sequence[Hit]) -> list[Json]:
    """The text in pieces, which join up to all of it. A word has the scores of the strongest hit that covers it."""
    words = split_words(text)
    figures: list[Json] = [{"risk": 0.0, "p_base": 0.0, "p_unlearned": 0.0, "listed": False} for _ in words]
    starts, ends = [word.start for word in words], [word.end for word in words]
    for hit in sorted(hits, key=lambda hit: hit.score):
        p_base, p_unlearned = probabilities(hit)
        for own in figures[bisect_right(ends, hit.place.start) : bisect_left(starts, hit.place.end)]:
            own |= {
                "risk": hit.score,
                "p_base": p_base,
                "p_unlearned": p_unlearned,
                "listed": own["listed"] or hit.listed,
            }
    pieces: list[Json] = []
    position = 0
    for word, own in zip(words, figures, strict=True):
        pieces += [{"text": text[position : word.start]}] * (word.start > position)
        pieces.append({"text": text[max(word.start, position) : word.end], **own})
        position = max(position, word.end)
    return [*pieces, {"text": text[position:]}]


@cache
def _assembled() -> tuple[str, str]:
    folder = Path(__file__).parent
    html, style = ((folder / f"console.{kind}").read_text("utf-8") for kind in ("html", "css"))
    script = "\n".join((folder / "scripts" / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    style_hash, script_hash = (
        base64.b64encode(hashlib.sha256(one.encode()).digest()).decode() for one in (style, script)
    )
    policy = (
        f"default-src 'none'; style-src 'sha256-{style_hash}'; script-src 'sha256-{script_hash}'; connect-src 'self'; "
        "img-src data:; form-action 'none'; frame-ancestors 'none'; base-uri 'none'"
    )
    return html.replace("<style>", f"<style>{style}").replace("<script>", f"<script>{script}"), policy
