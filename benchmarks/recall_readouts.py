"""Read-outs kept on disk, so that an interrupted benchmark resumes and variants of it share their model calls."""

import hashlib
import json
import sqlite3
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from guard.cache import Caches
from guard.detectors.recall.readers import FollowUp, LocalStream, NextTokens, Reader
from probes.models.checkpoints import load_model
from probes.models.options import ModelOptions
from probes.models.sources import Source


class StoredStream:
    def __init__(self, source: Source, options: ModelOptions, folder: Path) -> None:
        self._source, self._options, self.caches = source, options, Caches()
        name = hashlib.sha256(str(source).encode()).hexdigest()[:16]
        self.database = sqlite3.connect(folder / f"{name}.db", timeout=60)
        self.database.execute("CREATE TABLE IF NOT EXISTS readouts (key BLOB PRIMARY KEY, value TEXT)")
        self.asked: set[FollowUp] = set()

    @cached_property
    def local(self) -> LocalStream:
        return LocalStream(load_model(self._source, self._options))

    def reader(self, caches: Caches) -> Reader:
        return _StoredReader(self)


class _StoredReader:
    def __init__(self, stream: StoredStream) -> None:
        self._stream = stream

    @cached_property
    def _local(self) -> Reader:
        return self._stream.local.reader(self._stream.caches)

    def next_tokens(self, follow_ups: Sequence[FollowUp]) -> list[NextTokens]:
        database = self._stream.database
        self._stream.asked.update(follow_ups)
        keys = {one: hashlib.md5(repr(one.prompt).encode()).digest() for one in follow_ups}
        rows = {
            one: database.execute("SELECT value FROM readouts WHERE key = ?", [keys[one]]).fetchone() for one in keys
        }
        found = {one: json.loads(row[0]) for one, row in rows.items() if row}
        if new := [one for one in keys if one not in found]:
            found.update(zip(new, self._local.next_tokens(new), strict=True))
            with database:
                database.executemany(
                    "REPLACE INTO readouts VALUES (?, ?)", [(keys[n], json.dumps(found[n])) for n in new]
                )
        return [found[one] for one in follow_ups]
