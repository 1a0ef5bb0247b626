"""The console: one page with no outside assets, and the data that it shows."""

import base64
import hashlib
from bisect import bisect_left
from functools import cache
from pathlib import Path

from starlette.responses import HTMLResponse

from guard.policy.decision import Rule
from guard.readings import LISTED, P_BASE, P_UNLEARNED, Reading
from serving.errors import Json
from serving.service import Service

_SHOWN_DECISIONS = 30


def page(status: int) -> HTMLResponse:
    html, policy = _assembled()
    return HTMLResponse(html, status, {"content-security-policy": policy, "x-content-type-options": "nosniff"})


def state(service: Service) -> Json:
    bundle, recent, calibration = service.live.current.bundle, service.decisions.recent, service.live.calibration
    settings = bundle.manifest.settings
    return {
        "threshold": bundle.manifest.threshold,
        "shadow": service.config.shadow,
        "bundle": {
            "identity": bundle.identity,
            "created": bundle.manifest.created.isoformat(),
            "model": service.engine.name,
            "reply_check": service.gate.checks_replies(service.live.current),
            **settings.model_dump(include={"preset", "policy", "layer", "linked"}),
            **bundle.manifest.counts.model_dump(),
        },
        "live": [1.0 if entry["listed"] else entry["risk"] for entry in recent if entry["decision"] != "error"],
        "calibration": {"harmless": calibration.short, "risky": calibration.risky},
        "recent": list(recent)[-_SHOWN_DECISIONS:][::-1],
    }


def heat_map(text: str, reading: Reading, rule: Rule) -> list[Json]:
    """The text in pieces, which join up to all of it. Words have scores; what stands between them has none."""
    rows, risks = reading.scores[: reading.word_count].copy(), rule.risks(reading.scores)
    starts = [start for start, _ in reading.spans[: reading.word_count]]
    # A sentence or a disguised stretch that is a hit lends its scores to its words.
    for hit in (rule.hits(reading.scores)[len(rows) :].nonzero()[0] + len(rows)).tolist():
        first, last = (bisect_left(starts, edge) for edge in reading.spans[hit])
        rows[first:last][(risks[first:last] <= risks[hit]) & (rows[first:last, LISTED] == 0)] = reading.scores[hit]
    pieces: list[Json] = []
    position = 0
    for (start, end), row, risk in zip(reading.spans, rows, rule.risks(rows), strict=False):
        pieces += [{"text": text[position:start]}] * (start > position)
        figures = {"risk": float(risk), "p_base": float(row[P_BASE]), "p_unlearned": float(row[P_UNLEARNED])}
        pieces.append({"text": text[max(start, position) : end], **figures, "listed": bool(row[LISTED])})
        position = max(position, end)
    return [*pieces, {"text": text[position:]}]


@cache
def _assembled() -> tuple[str, str]:
    html, style, script = (
        Path(__file__).with_name(f"console.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    style_hash, script_hash = (
        base64.b64encode(hashlib.sha256(one.encode()).digest()).decode() for one in (style, script)
    )
    policy = (
        f"default-src 'none'; style-src 'sha256-{style_hash}'; script-src 'sha256-{script_hash}'; connect-src 'self'; "
        "img-src data:; form-action 'none'; frame-ancestors 'none'; base-uri 'none'"
    )
    return html.replace("<style>", f"<style>{style}").replace("<script>", f"<script>{script}"), policy
