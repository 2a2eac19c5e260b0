"""The text that the keyword index and the embedding model are given of a memory.

A memory is found by its own words, and by those of the failures that it answers. This is the one
place where its fields become text to index and to embed.
"""

import json
import re
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from memdesk.core.store import search_rows
from memdesk.core.store.database import Connection

OPENING = 2500
"""The models read at most 512 tokens, so more characters would be wasted."""
_SHORT = 500
_PASSAGE = 160
_BREAKS = [
    re.compile(f".*(?:{end})", re.DOTALL)
    for end in (r"\n\s*\n", r"[.!?]\s|[\n\u3002\uff01\uff1f]", r"\s")
]
"""The best place first: after a paragraph, a sentence or line, or a word."""


def heading_of(memory: sqlite3.Row) -> str | None:
    """A memory's heading and when line, which are embedded before each of its passages."""
    return "; ".join(filter(None, (memory["context"], memory["applies_when"]))) or None


def own_words(memory: sqlite3.Row) -> str:
    """A memory's heading, text and tags as one text."""
    return " ".join([heading_of(memory) or "", memory["text"], *json.loads(memory["tags"])])


def all_words(db: Connection, row: int) -> str:
    """The words of the failures that a memory answers, followed by its own."""
    memory = search_rows.words_of(db, row)
    return f"{memory['failures'] or ''}\n{own_words(memory)}"


def texts_to_embed(text: str, heading: str | None) -> list[str]:
    """What is embedded of a memory: its opening, and if it is long, each passage too.

    One vector is an average. A single fact in a long note barely moves it, and past the model's
    reach does not move it at all.
    """
    pieces = [text[:OPENING]]
    if len(text) > _SHORT:
        pieces += _cut(text)
    # A log repeats itself.
    return [f"{heading}: {piece}" if heading else piece for piece in dict.fromkeys(pieces)]


def _cut(text: str) -> list[str]:
    pieces, start = [], 0
    while start < len(text):
        end = start + _PASSAGE
        if end < len(text):
            found = (each.match(text, start + _PASSAGE // 3, end) for each in _BREAKS)
            end = next((match.end() for match in found if match), end)
        pieces.append(text[start:end].strip())
        start = end
    return list(filter(None, pieces))


class Prefixes(NamedTuple):
    """The words that a model was trained to read before a query, and before a passage."""

    query: str = ""
    passage: str = ""


_FAMILIES = {
    r"\be5-(small|base|large)(?!.*instruct)": Prefixes("query: ", "passage: "),
    r"nomic-embed-text": Prefixes("search_query: ", "search_document: "),
    r"bge-\w+-en|arctic-embed-(xs|s|m|l)(?!.*v2)|mxbai-embed-large": Prefixes(
        "Represent this sentence for searching relevant passages: "
    ),
    r"bge-\w+-zh": Prefixes("为这个句子生成表示以用于检索相关文章："),
    r"arctic-embed-.*v2": Prefixes("query: "),
    r"qwen3-embedding|papr-embed-code": Prefixes(
        "Instruct: Given a task, retrieve the notes that apply to it\nQuery:"
    ),
    r"embeddinggemma": Prefixes("task: search result | query: ", "title: none | text: "),
}


def prefixes_of(name: str, folder: Path) -> Prefixes:
    """A model's prefixes: those that its folder declares, or else those of its family.

    The folder declares them as sentence-transformers does.
    """
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        prompts = json.loads((folder / "config_sentence_transformers.json").read_bytes())["prompts"]
        passage = prompts.get("passage") or prompts.get("document")
        declared = Prefixes(str(prompts.get("query") or ""), str(passage or ""))
        if any(declared):
            return declared
    last = Path(name).name.lower()
    return next((each for family, each in _FAMILIES.items() if re.search(family, last)), Prefixes())
