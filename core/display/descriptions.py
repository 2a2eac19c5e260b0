"""The words in which the command line and the app describe a memory and its history."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

from memdesk.core.display import count, one_line
from memdesk.core.model import SHARED_FILE, SHORT_ID, Interval, Memory, Origin, Status, Written
from memdesk.core.model.activity import (
    ON_PROJECTS,
    SHOWINGS,
    Action,
    AuditEvent,
    Delivered,
    Run,
    Week,
    summary_and_reasons,
)
from memdesk.core.model.review import Advice, Backtest, LearningOffer, ProposalKind, Related
from memdesk.core.model.secrets import Erasure, Secret, Span
from memdesk.core.model.triggers import TRIGGERS, Triggers
from memdesk.core.text.similarity import likeness
from memdesk.core.text.times import ago, local
from memdesk.core.text.words import NEGATION

Labelled = list[tuple[str, str]]
"""Values, each after its label, for a front end to lay out."""

DIFF_TONES: dict[str, Literal["bad", "good"]] = {"-": "bad", "+": "good"}
DOUBT_MARK = re.compile("(‹doubt: [^‹›]*›)")
_LEAST_LIKENESS_FOR_A_DIFF = 0.6
_WORD = re.compile(r"\s*(?:\w+(?:['’.-]\w+)*|-{1,2}\w[\w-]*|\S)")


def standing(memory: Memory) -> list[str]:
    """What sets a memory apart from an ordinary active one."""
    marks = {
        str(memory.status): memory.status is not Status.ACTIVE,
        str(memory.tier): memory.tier != "durable",
        "flagged": memory.flagged,
        "secret": memory.exposed,
        "doubt": memory.doubted,
        "source changed": memory.source_changed,
        "outdated": bool(memory.outdated),
    }
    return [mark for mark, applies in marks.items() if applies]


def guard_remark(written: Written) -> str:
    """What the guard did with a write that it let by, as words to follow "Saved"."""
    if not written.finds:
        return doubt_remark([written.memory])
    if not written.memory.tier.is_scratch:
        return ", with a possible secret in it"
    is_sure = any(find.sure for find in written.finds)
    return f", with a {'' if is_sure else 'possible '}secret masked"


def doubt_remark(memories: Sequence[Memory]) -> str:
    """Words to follow "Approved" or the like, if any of the memories holds a doubt."""
    doubted = [it for it in memories if it.doubted and it.status in (Status.ACTIVE, Status.PENDING)]
    if not doubted:
        return ""
    where = "it" if len(memories) == 1 else short_ids(doubted, 3)
    return f", with a possible secret in {where}"


def short_ids(memories: Sequence[Memory], most: int = 20) -> str:
    return first_few([memory.short_id for memory in memories], most)


def first_few(names: Sequence[str], most: int = 3) -> str:
    """Join the first names with commas, and count the rest."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def amounts(counts: Mapping[Any, int]) -> str:
    """Counts by kind, as in "2 outdated, 1 unused"."""
    return ", ".join(f"{number:,} {kind}" for kind, number in counts.items()) or "none"


def mark_doubts(text: str, spans: Sequence[Span]) -> str:
    """Put each doubt of a text into a `DOUBT_MARK`. A word says what it is, as colour may not."""
    marked, position = "", 0
    for span in spans:
        if not span.sure:
            marked += f"{text[position : span.start]}‹doubt: {text[span.start : span.end]}›"
            position = span.end
    return marked + text[position:]


def secret_lines(secret: Secret, now: datetime) -> list[str]:
    """A secret that a scan found in files: its heading, then indented lines on where it is."""
    find, last_seen = secret.latest.find, ago(secret.latest.last_seen, now)
    facts = [secret.spread, find.excerpt, *(each.place for each in secret.listed)]
    if unlisted := len(secret.sightings) - len(secret.listed):
        facts.append(f"and {count(unlisted, 'more file')}, which scan --json lists")
    heading = f"{find.number}. {one_line(find.kind)}  last seen {last_seen}"
    return [heading, *(f"   {one_line(fact)}" for fact in facts if fact)]


def outside_copies(erasure: Erasure) -> list[str]:
    """A line for each backup and file that an erasure cannot reach."""
    backups = [f"Still in the backup {backup}" for backup in erasure.backups]
    return backups + [f"Still in the file {file}" for file in erasure.files]


def erased(found: Erasure, verb: str = "Erased") -> str:
    """The sentence that says from how much of the store a value went."""
    if not found.occurrences:
        return "The store does not hold it."
    if any({"stops", "forbids"}.intersection(each.fields) for each in found.occurrences):
        return f"{verb} it from {found.amount}. A masked stop or pattern denies nothing: edit it."
    return f"{verb} it from {found.amount}."


def when(moment: datetime | None, now: datetime) -> str:
    """A time both as an age and as a date."""
    return f"{ago(moment, now)} ({local(moment)})" if moment else ""


def place_of(memory: Memory) -> str:
    """The file and the headings that a memory stands under, if it was imported."""
    return one_line(" · ".join(filter(None, (memory.citation, memory.context))), 2000)


def checks(rule: Triggers) -> Labelled:
    """What a rule denies. Each is the start of a sentence, with the exact command or pattern."""
    of_lines = "Denies an edit that adds a line matching"
    if rule.forbids == "^":
        of_lines = "Denies every edit, since any line matches"
    sentences = {
        of_lines: rule.forbids_lines and rule.forbids,
        "Denies its commands where they match": rule.commands and rule.forbids,
        "Except where the line matches": rule.unless,
        "After a change, requires before a commit": rule.requires,
    }
    stops = [("Stops the command", stop) for stop in rule.stops]
    return stops + _with_a_value(sentences)


def applies(rule: Triggers) -> Labelled:
    """Where and when a rule is recalled."""
    facts = {
        "Paths": ", ".join(rule.paths),
        "Commands": "; ".join(rule.commands),
        "When": rule.when,
    }
    return _with_a_value(facts)


def _with_a_value(facts: Mapping[str, Any]) -> Labelled:
    return [(label, value) for label, value in facts.items() if value]


def said(memory: Memory) -> list[str]:
    """A heading on how often the person said it, then each quote with its date, newest first."""
    if not memory.said:
        return []
    sessions = count(len({each.session for each in memory.said}), "session")
    quotes = (f'  {it.at[:10]}  "{one_line(it.quote, 2000)}"' for it in reversed(memory.said))
    return [f"You said this in {sessions}", *quotes]


def backtested(rule: Triggers, result: Backtest) -> list[str]:
    """A sentence on what a rule would have done in past sessions, then each sample."""
    sessions = count(result.sessions, "past session")
    if not result.sessions:
        sentence = "This project has no past sessions to try it on"
    elif rule.denies:
        sentence = f"Would have denied {count(result.denied, 'call')} in {sessions}"
        if rule.paths or rule.commands:
            sentence += f", and been recalled in {result.recalled:,}"
    else:
        sentence = f"Would have been recalled in {result.recalled:,} of {sessions}"
    return [sentence, *(f"  {one_line(sample, 200)}" for sample in result.samples)]


def why_held(held: Sequence[Memory]) -> str:
    """Why proposals were left out of an approval of many."""
    return (
        f"{short_ids(held, 3)} would change what is denied or why, so it is never approved with "
        "others. Look at each, then approve it alone."
    )


def outdated(memory: Memory) -> Labelled:
    """What a memory names that its repository has lost."""
    facts = []
    for each in memory.outdated:
        since = f"commit {each.commit[:SHORT_ID]}" if each.commit else "not committed"
        facts.append(("Outdated", f"{each} ({since})"))
    return facts


def provenance(memory: Memory, now: datetime) -> Labelled:
    """Where a memory came from, as labelled values. They must still pass `display.visible`."""

    def short(memory_id: str | None) -> str | None:
        return memory_id and memory_id[:SHORT_ID]

    verdict = "Rejected" if memory.status is Status.REJECTED else "Approved"
    origin, kind = "Imported" if memory.source else "Written", str(memory.author.kind)
    if memory.source == SHARED_FILE:
        origin, kind = "Shared", "as git has it"
    has_expired = memory.expires_at and memory.expires_at <= now
    facts = {
        "Under": memory.context,
        "Source": memory.citation,
        "Changed": memory.source_changed and "in its file, and that change waits in Review",
        "True": memory.valid and span(memory.valid),
        origin: f"by {memory.author.name} ({kind}), {when(memory.created_at, now)}",
        verdict: memory.reviewed_by and f"by {memory.reviewed_by}, {when(memory.reviewed_at, now)}",
        "Reason": memory.review_reason,
        "Tags": ", ".join(memory.tags),
        "Expired" if has_expired else "Expires": when(memory.expires_at, now),
        "Confidence": None if memory.confidence is None else f"{memory.confidence:.2f}",
        "From scratch": short(memory.promoted_from),
        "Copy of": short(memory.duplicate_of),
        "Replaced by": short(memory.superseded_by),
        "Flagged": memory.flagged and "a secret was masked in it",
        "Secret": memory.exposed and "still stored, and hidden here: see the secret report",
        "Doubt": memory.doubted and "it may hold a secret: see the secret report",
    }
    return _with_a_value(facts)


def deliveries(delivered: Delivered, now: datetime) -> str:
    """How often a memory was delivered, as in "3 times, last 2h ago"."""
    if delivered.last is None:
        return "never"
    last = ago(delivered.last, now)
    return f"once, {last}" if delivered.times == 1 else f"{delivered.times:,} times, last {last}"


def week_chart(week: Week, width: int) -> list[str]:
    """A table of a week's days, with a bar for the deliveries in the room that is left."""
    room = min(width - 52, 20)
    most = max(1, *(day.delivered for day in week.days.values()))
    head, row = "     Sess. Deliv. Tokens Den. Over.", "{:4} {:5,} {:6,} {:6,} {:4,} {:5,}"
    if room > 0:
        head = f"     Sessions Delivered {' ' * room}   Tokens Denied Overridden"
        row = "{:4} {:8,} {:9,} {bar:{room}}{:9,} {:6,} {:10,}"
    lines = [head]
    for day, effect in week.days.items():
        bar = "▇" * math.ceil(room * effect.delivered / most)
        lines.append(row.format(f"{datetime.fromisoformat(day):%a}", *effect, bar=bar, room=room))
    return [*lines, row.format("Week", *week.total, bar="", room=room)]


def relabelling(old: Memory, new: Memory, kind: ProposalKind | None = None) -> Labelled:
    """What differs between two memories beside the text.

    For an edit that is every label, and otherwise only the triggers.
    """
    labels = [
        {"Type": it.type, "Tags": ", ".join(it.tags), "Under": it.context, "Scope": it.scope}
        | {name.capitalize(): _listed(value) for name, value in it.all_triggers.items()}
        for it in (old, new)
    ]
    return [
        (name, f"{was or 'none'} → {labels[1][name] or 'none'}")
        for name, was in labels[0].items()
        if was != labels[1][name] and (kind is ProposalKind.EDIT or name.lower() in TRIGGERS)
    ]


def _listed(value: tuple[str, ...] | str | None) -> str | None:
    return "; ".join(value) if isinstance(value, tuple) else value


def day(moment: datetime) -> str:
    """A time as a date, with its hour unless that is midnight."""
    return local(moment).removesuffix(" 00:00")


def span(interval: Interval, now: datetime | None = None) -> str:
    """An interval in words. Given `now`, hours are left out of what is over two days away."""

    def shown(moment: datetime) -> str:
        return day(moment)[:10] if now and abs(now - moment).days > 2 else day(moment)

    start = shown(interval.start)
    return f"{start} until {shown(interval.end)}" if interval.end else f"since {start}"


def evidence(advice: Advice, now: datetime) -> Labelled:
    """The advice on a promotion, as labelled values."""
    usage = advice.usage
    verdict = f"keep it, as a {advice.tier} {advice.type}" if advice.should_write else "leave it"
    facts = [("Advice", f"{verdict} (confidence {advice.confidence:.2f})")]
    facts += [("" if at else "Because", reason) for at, reason in enumerate(advice.reasons)]
    if usage.last_recall:
        last = f"{ago(usage.last_recall, now)}; mean relevance {usage.mean_relevance:.2f}"
        facts.append(("Last recall", last))
    if advice.duplicates:
        alike = (f"{each.id[:SHORT_ID]} ({each.similarity:.2f})" for each in advice.duplicates)
        facts.append(("Duplicates", ", ".join(alike)))
    return facts


def outcome(run: Run) -> str:
    """How a run ended, as in "exit 1"."""
    if run.origin is Origin.TRANSCRIPT:
        return "transcript"
    if run.has_hidden_failure:
        return "piped fail"
    return "failed" if run.exit_code is None else f"exit {run.exit_code}"


def origins(runs: list[Run]) -> Labelled:
    """The runs that a lesson was written from, as labelled values."""
    return [
        ("Fixes", f"{run.failure[:SHORT_ID]}  {run.headline}")
        if run.failure
        else ("Evidence", f"{run.short_id}  {outcome(run)}: {run.command}")
        for run in runs
    ]


def happened(event: AuditEvent) -> str:
    """An audit event in a few words."""
    if event.action in ON_PROJECTS:
        link = "project"
    elif event.memory is None:
        link = "run"
    else:
        link = {Action.LINKED: "to", Action.UNLINKED: "from"}.get(event.action, "by")
    detail = summary_and_reasons(event)[0] if event.action in SHOWINGS else event.detail
    extras = filter(None, (event.other and f"{link} {event.other[:SHORT_ID]}", detail))
    return " ".join([event.action.words, *(f"({extra})" for extra in extras)])


def notice(related: Related) -> str:
    """The sentence that tells a writer which approved memory theirs repeats or contradicts."""
    other = f"the approved {'fact' if related.memory.valid else 'memory'} {related.memory.short_id}"
    if related.difference:
        return f"It may conflict with {other} ({one_line(related.difference)})."
    return f"It seems to repeat {other}."


def negations(text: str, start: int, end: int) -> Iterator[re.Match[str]]:
    """The words in a stretch of text that an excerpt must keep, or it would say the opposite."""
    return NEGATION.finditer(text, start, end)


def is_readable_as_a_diff(old: str, new: str) -> bool:
    return likeness(old, new) >= _LEAST_LIKENESS_FOR_A_DIFF


def word_diff(old: str, new: str) -> Iterator[tuple[str, str, str]]:
    """Go through two texts, and yield the words that went, that came, and that both have next.

    Each run of words has the white space that came before it, and may be empty.
    """
    from rapidfuzz.distance import Indel  # Most commands compare nothing.

    before, after = _WORD.findall(old), _WORD.findall(new)
    steps = Indel.opcodes(list(map(str.strip, before)), list(map(str.strip, after)))
    in_old = in_new = 0
    for block in steps.as_matching_blocks():
        went, came = before[in_old : block.a], after[in_new : block.b]
        in_old, in_new = block.a + block.size, block.b + block.size
        yield "".join(went), "".join(came), "".join(after[block.b : in_new])


def learning_offer(offer: LearningOffer) -> list[str]:
    """What `learn` has found and where it would go, for the person who must agree."""
    found = []
    if offer.prompts:
        clients = ", ".join(f"{number:,} of {name}" for name, number in offer.sessions.items())
        sessions = count(sum(offer.sessions.values()), "session")
        found.append(f"{count(offer.prompts, 'prompt')} of yours in {sessions} ({clients})")
    if offer.rules:
        found.append(f"{count(offer.rules, 'approved rule')} with no triggers")
    sentences = [
        "This project has no new sessions of Claude Code, Codex, Gemini CLI or OpenCode. To offer "
        "again what an earlier run has read, run: memdesk learn --all"
    ]
    if found:
        sentences = [
            f"Found {', and '.join(found)}: about {max(100, round(offer.tokens, -2)):,} tokens.",
            "Your agent will read them, so your words go to its model's provider. Any secret that "
            "the guard finds is masked first. Only the sentences that proposals quote are stored.",
        ]
    if offer.later_prompts:
        sentences.append(f"{count(offer.later_prompts, 'later prompt')} will need another run.")
    if offer.unapproved:
        waiting = count(offer.unapproved, "imported rule waits", "imported rules wait")
        sentences.append(f"{waiting} for review. Only approved rules are given triggers.")
    return sentences


def learning_steps(until: datetime, commands: Mapping[str, str]) -> list[str]:
    """What a person does next. `commands` has each connected client's command for it."""
    return [
        f"Start your agent in this project before {local(until)}, and type:",
        "  Use memdesk's learn tool",
        *(f"  or in {client}: {typed}" for client, typed in commands.items()),
        "Then decide on its proposals in memdesk.",
    ]
