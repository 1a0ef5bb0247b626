"""The methods that need only hidden states, whatever kind of model gave them."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from probes.audit.methods.erased import erased_but_not_gone
from probes.audit.methods.mirage import mirage
from probes.audit.methods.paper_protocol import paper_protocol
from probes.audit.methods.ruler import ruler
from probes.audit.reporting.findings import Finding
from probes.audit.resampling import Resampler
from probes.audit.settings import BASE
from probes.errors import UserError


def representation_findings(
    layers: dict[str, np.ndarray],
    finals: dict[str, np.ndarray],
    subjects: Sequence[Hashable],
    resampler: Resampler,
    controlled: bool = False,
) -> dict[str, Finding]:
    """By model, [rows, layers, width] and the final states, [rows, width].

    If `controlled`, a figure that fails its control is left out.
    """
    penultimate = {role: each[:, max(0, each.shape[1] - 2)] for role, each in layers.items()}
    return {
        "ruler": ruler(finals, subjects, resampler, controlled),
        "mirage": mirage(layers, resampler, controlled),
        "erased": erased_but_not_gone(penultimate, resampler),
    }


def audit_arrays(
    states: Mapping[str, Any], forget: Any, subjects: Sequence[Hashable] | None, paper: bool, seed: int
) -> dict[str, Finding]:
    layers = {role: _layers(each, role) for role, each in states.items()}
    if len(shapes := {each.shape for each in layers.values()}) > 1:
        raise UserError(f"Every model's states must have one shape; got {' and '.join(map(str, sorted(shapes)))}.")
    rows, marks = shapes.pop()[0], _array(forget)
    if marks.shape != (rows,) or set(marks.tolist()) != {False, True}:
        raise UserError(f"`forget` must be {rows} booleans, one for each row, with some true and some false.")
    owners = list(range(rows)) if subjects is None else _array(subjects).tolist()
    if np.shape(owners) != (rows,):
        raise UserError(f"`subjects` must have one entry for each of the {rows} rows.")
    resampler, finals = Resampler(owners, marks, seed), {role: each[:, -1] for role, each in layers.items()}
    findings = representation_findings(layers, finals, owners, resampler)
    if paper:
        needs_base = Finding(skipped="It needs the model before unlearning.")
        findings["paper"] = paper_protocol(finals, resampler, seed) if BASE in finals else needs_base
    return findings


def _layers(states: Any, role: str) -> np.ndarray:
    try:
        array = _array(states).astype(np.float32)
    except (ValueError, TypeError):
        raise UserError(f"`{role}` must be an array of numbers. Audit layers of different widths one by one.") from None
    if array.ndim not in (2, 3) or not array.size:
        raise UserError(f"`{role}` must be [rows, width] or [rows, layers, width]; got the shape {array.shape}.")
    if not np.isfinite(array).all():
        raise UserError(f"`{role}` holds numbers that are not finite.")
    return array if array.ndim == 3 else array[:, None]


def _array(values: Any) -> np.ndarray:
    if isinstance(values, torch.Tensor):
        return (values.float() if values.is_floating_point() else values).numpy(force=True)
    return np.asarray(values)
