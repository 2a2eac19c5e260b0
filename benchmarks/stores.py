"""Fills stores quickly: past the guard, in large transactions, with vectors cached by text."""

import hashlib
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from memdesk.core.desk import Desk
from memdesk.core.display import Progress
from memdesk.core.memories import new_memories, write_path
from memdesk.core.memories.write_path import Admitted
from memdesk.core.model import Actor, AuthorKind, Draft, MemoryType
from memdesk.core.model.activity import Action
from memdesk.core.search.embedding_model import Embedder, Model

_BATCH = 10_000
_ONE_IN = {
    MemoryType.CONSTRAINT: 1009,
    MemoryType.USER_PREFERENCE: 503,
    MemoryType.DECISION: 53,
    MemoryType.LESSON: 19,
}
_PERSON = Actor(AuthorKind.PERSON, "bench")
_AGENT = Actor(AuthorKind.AGENT, "bench-agent")


def fill(desk: Desk, texts: Sequence[str], waiting: int) -> None:
    """Global memories, written evenly over the past year. The last `waiting` are proposals."""
    for start in range(0, len(texts), _BATCH):
        with desk.change(_PERSON) as change:
            for at, text in enumerate(texts[start : start + _BATCH], start):
                author = _AGENT if at >= len(texts) - waiting else _PERSON
                memory = new_memories.from_draft(desk, author, Draft(text=text, type=_type(at)))
                age = timedelta(days=365 * (1 - at / len(texts)))
                memory = replace(memory, created_at=memory.created_at - age)
                write_path.apply(change, Action.IMPORTED, Admitted(memory, ()))


def _type(at: int) -> MemoryType:
    return next((kind for kind, one_in in _ONE_IN.items() if at % one_in == 0), MemoryType.NOTE)


@dataclass(frozen=True)
class CachedModel:
    """The real model, which embeds a text once however often a store is rebuilt."""

    real: Model
    file: Path

    def identity(self) -> str:
        return self.real.identity()

    def fetch(self, progress: Progress) -> None:
        self.real.fetch(progress)

    def load(self) -> Embedder:
        real = self.real.load()
        return _CachedEmbedder(real.identity, real.baseline, real.is_multilingual, real, self.file)


@dataclass
class _CachedEmbedder:
    identity: str
    baseline: float
    is_multilingual: bool
    _real: Embedder
    _file: Path

    def embed_query(self, text: str) -> NDArray[np.float32]:
        return self._real.embed_query(text)

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        keys = [hashlib.sha256(f"{self.identity}\0{text}".encode()).digest() for text in texts]
        with closing(sqlite3.connect(self._file, timeout=600)) as db, db:
            db.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
            query = "SELECT key, vector FROM vectors WHERE key = ?"
            known = dict(row for key in keys for row in db.execute(query, (key,)))
            if new := {k: text for k, text in zip(keys, texts, strict=True) if k not in known}:
                vectors = self._real.embed(list(new.values()))
                made = {key: vector.tobytes() for key, vector in zip(new, vectors, strict=True)}
                db.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", made.items())
                known |= made
        return np.stack([np.frombuffer(known[key], np.float32) for key in keys])
