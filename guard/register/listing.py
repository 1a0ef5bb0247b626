"""Searching requests, and their form in JSON."""

from collections.abc import Collection, Mapping
from typing import Any

from anyascii import anyascii

from guard.register.store import StoredRequest

Json = dict[str, Any]


def matching_ids(
    latest: Mapping[str, StoredRequest],
    in_bundle: Collection[str],
    search: str = "",
    unlearned: Collection[str] | None = None,
) -> list[str]:
    """Newest first, then those that only the bundle has. With `unlearned`, only active requests outside it."""
    ids = [*reversed(list(latest)), *(id for id in in_bundle if id not in latest)]
    if unlearned is not None:
        ids = [id for id in ids if id not in unlearned and id in latest and latest[id].request]
    if words := _plain(search).split():
        texts = (_plain(" ".join([id, *_identifiers(latest.get(id))])) for id in ids)
        ids = [id for id, text in zip(ids, texts, strict=True) if all(word in text for word in words)]
    return ids


def summary(request_id: str, stored: StoredRequest | None, unlearned: Collection[str] | None) -> Json:
    """Without `stored` it is a subject of the bundle, which holds no name. Without `unlearned` no bundle is known."""
    return {
        "id": request_id,
        "state": "in_bundle" if stored is None else "active" if stored.request else "withdrawn",
        "name": stored.request.name if stored and stored.request else None,
        "received": stored and stored.received,
        "updated": stored and stored.updated,
        "unlearned": None if unlearned is None else request_id in unlearned,
    }


def details(request_id: str, stored: StoredRequest | None, unlearned: Collection[str] | None) -> Json:
    content = stored.request.model_dump(mode="json") if stored and stored.request else {}
    return summary(request_id, stored, unlearned) | content


def _identifiers(stored: StoredRequest | None) -> list[str]:
    return stored.request.identifiers if stored and stored.request else []


def _plain(text: str) -> str:
    return (text if text.isascii() else anyascii(text)).lower()
