"""Whether two texts are the same, by their hashes, and how alike they are by their words."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, combinations

from memdesk.core.text import words

_NEAREST = 3
_MOST_READ = 2000
_RAREST = 6
_MET_FOR_A_WORD = 24


def likeness(one: str, other: str) -> float:
    """The share of their words that two texts have in common, from 0 to 1."""
    return overlap(stems(one), stems(other))


@lru_cache(1024)
def stems(text: str) -> frozenset[str]:
    """The stems of a text's content words."""
    found = words.content_words(text[:_MOST_READ])
    # With one word to go by, "Use npm" and "Use pnpm" would have nothing in common.
    if len(found) < 2:
        found = words.WORD.findall(text[:_MOST_READ].lower())
    return frozenset(map(words.stem, found))


def alike_pairs(texts: Sequence[frozenset[str]]) -> Iterator[tuple[int, int]]:
    """The places of the texts that are worth comparing. Each meets a bounded number of others.

    Texts that say nearly the same share the rarest of the words that any two texts have.
    """
    counts = Counter(chain.from_iterable(texts))
    shared = sorted((word for word in counts if counts[word] > 1), key=lambda w: (counts[w], w))
    rank = {word: place for place, word in enumerate(shared)}
    holders: dict[int, list[int]] = defaultdict(list)
    for at, text in enumerate(texts):
        rarest = sorted(rank[word] for word in text if word in rank)[:_RAREST]
        # Where even these are common, a few of them together are not.
        common = [each for each in rarest if counts[shared[each]] > _MET_FOR_A_WORD][:5]
        together = {*combinations(common[:3], 2), *combinations(common, max(2, len(common) - 1))}
        keys = {hash(group): len(group) for group in (*zip(rarest), *together)}
        met: Counter[int] = Counter()
        for key, weight in keys.items():
            met.update(holders[key][-_MET_FOR_A_WORD:] * weight)  # Each counts `weight` times.
        likely = [other for other, _ in met.most_common(3 * _NEAREST)]
        likely.sort(key=lambda other: -overlap(text, texts[other]))
        yield from ((other, at) for other in likely[:_NEAREST])
        for key in keys:
            holders[key].append(at)


def overlap(one: frozenset[str], other: frozenset[str]) -> float:
    """`likeness`, for a caller that keeps the stems of many texts."""
    return 2 * len(one & other) / (len(one) + len(other) or 1)


def text_hash(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=16).digest()


def folded_hash(text: str) -> bytes:
    """A hash that ignores case and white space, so that respacing gets round no rejection."""
    return text_hash(" ".join(text.casefold().split()))


def paths_hash(globs: Iterable[str]) -> str:
    """A hash of a rule's paths, in any order. With no paths it is empty."""
    joined = "\n".join(sorted(globs)).encode(errors="replace").decode()
    return text_hash(joined).hex() if joined else ""
