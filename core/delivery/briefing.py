"""Builds the briefing: what an agent is told at the start of a session, within a token budget."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import islice
from typing import NamedTuple

from memdesk.core.delivery.already_loaded import ClientRuleFiles
from memdesk.core.desk import Desk
from memdesk.core.display import agent_text
from memdesk.core.display.agent_text import Delivery, count_tokens
from memdesk.core.memories import handoffs
from memdesk.core.model import Actor, Memory, MemoryType, Status
from memdesk.core.store import delivery_rows, visibility
from memdesk.core.store.database import Connection
from memdesk.core.store.visibility import View
from memdesk.core.text import limits
from memdesk.core.text.rule_wording import HEADING_SEPARATOR
from memdesk.core.text.times import ago
from memdesk.core.text.words import FIRM, any_of, content_words

_MOST_FOR_THE_TASK = 10
_MOST_COUNTED = 5000
_MOST_TOPICS = 12
_SHARE_FOR_TOPICS = 0.05
_SHARES_FOR_HANDOFFS = (0.4, 0.2, 0.15)
_FRAME_TOKENS = 140
_ASKING_FOR_RULES = (
    "When your user corrects you or states a rule, propose it with memdesk's remember tool, "
    "with quotes and triggers."
)
_ENTRY_TOKENS = 15
"""What an entry costs beside its text."""
_LEAST_OVERHEAD = 7
_SHORTEST_ENTRY = 10

_TYPE_WEIGHTS = {
    MemoryType.CONSTRAINT: 3.0,
    MemoryType.USER_PREFERENCE: 2.5,
    MemoryType.DECISION: 1.8,
    MemoryType.LESSON: 1.6,
}
_ADVICE = any_of("use, prefer, avoid, run, keep, should, only, before, after, instead, not")
_COMMAND = re.compile(r"`[a-z./][\w./-]* [^`]+`")
_LONGEST_READ = 4000


class _Section(NamedTuple):
    title: str
    reason: str
    share: float
    """How much it may take of the room that is left, before those after it have had a turn."""
    memories: Sequence[Memory]
    may_cut: bool = False


class _Entry(NamedTuple):
    section: _Section
    memory: Memory
    line: str


def brief(
    desk: Desk,
    actor: Actor,
    task: str,
    tokens: int,
    rule_files: ClientRuleFiles,
    delivered: Collection[tuple[str, float]] = (),
) -> Delivery:
    """Choose and frame the memories that an agent starts with. Only a task loads the model.

    The versions that are `delivered` already are left out, but nothing worse takes their place.
    """
    topic_tokens = int(limits.check_budget(tokens) * _SHARE_FOR_TOPICS)
    with desk.database.read() as db:
        view = desk.view(db)
    hits = desk.engine.search(task, view, _MOST_FOR_THE_TASK).strong if task.strip() else []

    with desk.database.read() as db:
        loaded = rule_files.already_loaded(db)
        is_own = delivery_rows.to_brief(db, view, loaded)
        candidates = sorted(desk.memories.at_rows(db, list(is_own)), key=_priority, reverse=True)
        left = handoffs.handoffs_here(desk, db)
        carried_over = _carried_over(desk, db, actor, view, left)
        stored = visibility.count(db, view, most=_MOST_COUNTED)

    own = [each for each in candidates if is_own[each.row]]
    imported = [each for each in candidates if not is_own[each.row]]
    found = (hit.memory for hit in hits if hit.memory.row not in loaded)
    for_task = [each for each in found if each.type is not MemoryType.HANDOFF]
    general = partial(_Section, "Worth knowing", "it is worth its space")
    sections = [
        _Section("Locked", "it is locked", 1, [each for each in own if each.is_locked]),
        *carried_over,
        _Section("For this task", "it matches the task", 0.5, for_task),
        general(1, list(filter(_is_rule, own))),
        # A flood of a person's own notes still leaves a little room for imported rules.
        general(0.8, own),
        general(1, list(filter(_is_rule, imported))),
        general(0, imported),
    ]
    chosen = _fill(sections, tokens - _FRAME_TOKENS - topic_tokens)
    new = [it for it in chosen.values() if (it.memory.id, it.memory.change) not in delivered]
    lines, given = _lay_out(sections, new)

    memories = (entry.memory for entry in chosen.values())
    counted = sum(each.status is Status.ACTIVE and not each.is_private for each in memories)
    omitted = max(0, stored - counted - len(loaded))
    # The topics carry no standing, so they come only from what a person has seen.
    seen = [each for each in candidates if each.is_vouched_for and not each.doubted]
    left_out = tuple(each for each in candidates if each.row not in chosen)
    topics = left_out_topics([each for each in seen if each.row not in chosen], seen, _MOST_TOPICS)
    if more := sum(each.row not in chosen for each in left):
        lines.append(f"More handoffs here: {more}. Use recall with type handoff.")
    if omitted or not more:
        lines.append(_last_line(stored, omitted, topics, topic_tokens))
    reasons = tuple(entry.section.reason for entry in given)
    stated = agent_text.frame(lines) if omitted or more or given else "memdesk has nothing to add."
    text = f"{stated}\n{_ASKING_FOR_RULES}"
    return Delivery(text, tuple(entry.memory for entry in given), reasons, omitted, left_out)


@lru_cache(maxsize=4096)  # It is half of a briefing's time, and each subagent gets a briefing.
def wording_weight(text: str) -> float:
    """Weigh how much a text reads like a rule. A plain description weighs 1."""
    weight = 1.4 if _COMMAND.search(text.lower()) else 1
    if FIRM.search(text):
        return 2.5 * weight
    return 1.5 * weight if _ADVICE.search(text) else weight


def left_out_topics(left_out: Sequence[Memory], every: Sequence[Memory], most: int) -> list[str]:
    """Name what was left out: by its headings and tags, and then by its commonest words."""
    # A heading such as "Rules", under which most of them stand, tells the agent nothing.
    sizes = Counter(each.context for each in every)
    labels: Counter[str] = Counter()
    words: Counter[str] = Counter()
    for memory in left_out:
        if memory.context and sizes[memory.context] <= max(most, len(every) / 2):
            labels[memory.context.rpartition(HEADING_SEPARATOR)[2]] += 1
        elif memory.tags:
            labels.update(memory.tags)
        else:
            distinct = list(dict.fromkeys(content_words(memory.text[:400])))
            words.update(distinct)
    topics = [label for label, _ in labels.most_common() if len(label) <= 40][:most]
    common = (word for word, _ in words.most_common() if word[2:].isalpha())
    subjects = (word for word in common if wording_weight(word) == 1)
    return [*topics, *islice(subjects, most - len(topics))]


def _weight(memory: Memory) -> float:
    wording = wording_weight(f"{memory.context} {memory.text[:_LONGEST_READ]}")
    return _TYPE_WEIGHTS.get(memory.type, 1) * wording


def _is_rule(memory: Memory) -> bool:
    return _weight(memory) > 1


def _priority(memory: Memory) -> tuple[bool, float, int]:
    """What a person has approved goes first, and then the most weight for a token."""
    cost = _ENTRY_TOKENS + count_tokens(memory.text)
    return memory.is_vouched_for, _weight(memory) / cost, memory.row


def _carried_over(
    desk: Desk, db: Connection, actor: Actor, view: View, left: Sequence[Memory]
) -> list[_Section]:
    """The sections for this session's last checkpoint and for the latest handoffs."""
    sections, now = [], desk.clock()
    own = View(project=view.project, session=actor.session)
    if checkpoint := handoffs.last_checkpoint(desk, db, own):
        title = f"This session's last checkpoint, {ago(checkpoint.created_at, now)}"
        sections.append(_Section(title, "it is the last checkpoint", 0.25, [checkpoint], True))
    for handoff, share in zip(left, _SHARES_FOR_HANDOFFS, strict=False):
        standing = "reviewed" if handoff.is_vouched_for else "UNREVIEWED: no person has checked it"
        author = agent_text.quoted(handoff.author.name)
        title = f"Handoff from {author}, {ago(handoff.created_at, now)} ({standing})"
        sections.append(_Section(title, "it is a recent handoff here", share, [handoff], True))
    return sections


def _fill(sections: Sequence[_Section], room: int) -> dict[int, _Entry]:
    """Choose the entries, by row. Each section takes up to its share, and then whatever is left.

    A rule is given whole or not at all, since half of one misleads.
    """
    chosen: dict[int, _Entry] = {}
    paid_for: set[tuple[str, str]] = set()
    turns = [*((each, each.share) for each in sections), *((each, 1) for each in sections)]
    for section, share in turns:
        allowed = int(room * share)
        for memory in (each for each in section.memories if each.row not in chosen):
            if allowed < _SHORTEST_ENTRY:
                break
            if not section.may_cut and count_tokens(memory.text) + _LEAST_OVERHEAD > allowed:
                continue
            above = {(section.title, it) for it in (f"{section.title}:", *_heading(memory.context))}
            cost = sum(count_tokens(f"{line}\n") for _, line in above - paid_for)
            bare = replace(memory, context=None) if memory.context else memory
            text = memory.text
            if section.may_cut:
                around = count_tokens(agent_text.rule_entry(bare, text="")) + 1
                text = agent_text.cut(text, allowed - cost - around)
            line = agent_text.rule_entry(bare, text=text)
            cost += count_tokens(f"{line}\n")
            if cost <= allowed and len(text) >= 2:
                chosen[memory.row] = _Entry(section, memory, line)
                paid_for |= above
                allowed -= cost
                room -= cost
    return chosen


def _lay_out(sections: list[_Section], entries: list[_Entry]) -> tuple[list[str], list[_Entry]]:
    """Put the entries under their titles and headings. Returns the lines, and the new order."""
    lines, ordered = [], []
    for title in dict.fromkeys(section.title for section in sections):
        within = [entry for entry in entries if entry.section.title == title]
        if within:
            lines.append(f"{title}:")
        # Those with no heading go first, or they would seem to stand under another's.
        for heading in dict.fromkeys([None, *(entry.memory.context for entry in within)]):
            under = [entry for entry in within if entry.memory.context == heading]
            if heading:  # They came from one file, whose order may mean something.
                under.sort(key=lambda entry: entry.memory.row)
            lines += [*_heading(heading), *(entry.line for entry in under)]
            ordered += under
    return lines, ordered


def _heading(context: str | None) -> list[str]:
    """A heading's line. It is said once for all its rules, since it is often as long as they."""
    return [f"Under {agent_text.quoted(context)}:"] if context else []


def _last_line(stored: int, omitted: int, topics: list[str], tokens: int) -> str:
    if not omitted:
        return "That is all."
    amount = f"{omitted:,}" if stored < _MOST_COUNTED else "Thousands"
    listed = [agent_text.quoted(topic) for topic in topics]
    while listed and count_tokens(", ".join(listed)) > tokens:
        listed.pop()
    about = f" Topics left out: {', '.join(listed)}." if listed else ""
    return f"{amount} more can be found with memdesk's recall tool.{about}"
