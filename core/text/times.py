"""Durations and dates, as people write them and as they are shown."""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from enum import Enum, auto

from memdesk.core.errors import InvalidInput
from memdesk.core.text.words import pattern

Clock = Callable[[], datetime]

_DAY = 86400
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": _DAY, "w": 7 * _DAY, "mo": 30 * _DAY, "y": 365 * _DAY}
_DURATION = re.compile(
    r"(\d{1,9}(?:\.\d{1,9})?) *(?=(mo|.))"  # The second group is the unit's short form.
    r"(?:mo(?:nths?)?|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:rs?|ours?)?"
    r"|d(?:ays?)?|w(?:eeks?)?|y(?:ears?)?)",
    re.IGNORECASE,
)
_LONGEST = timedelta(days=36500)
YEARS = range(1900, 2200)
_DATE_ADVICE = "Write it as 2026-03-31 or 2026-03-31T14:00:00Z."

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_COUNT = rf"(?:\d{{1,3}}|an?|{'|'.join(_NUMBERS)})"
_UNIT = r"(?:minute|hour|day|week|month|year)"
_YEAR = r"(?:19[7-9]\d|2[01]\d\d)"
_DAY_OF_MONTH = r"(?:[12]\d|3[01]|0?[1-9])(?:st|nd|rd|th)?\b"
_PHRASE = pattern(
    rf"""(?<![\w/.-])(?:(?P<link>since|before|until|after|in|on|during|from)\ +)?(?:the\ +)?(?:
        (?P<day>today|yesterday|tomorrow)
      | (?P<ago>{_COUNT})\ +(?P<ago_unit>{_UNIT})s?\ +ago
      | (?:last|past)\ +(?P<past>{_COUNT})\ +(?P<past_unit>{_UNIT})s?
      | past\ +(?P<whole_unit>{_UNIT})
      | (?P<date>{_YEAR}-\d\d-\d\d
          | {_DAY_OF_MONTH}\ +(?:of\ +)?{_MONTH}(?:,?\ +{_YEAR})?
          | {_MONTH}\ +{_DAY_OF_MONTH}(?:,?\ +{_YEAR})?)
      | (?:(?P<which>last|this|next)\ +)?(?:
            (?P<unit>week|month|year) | (?P<weekday>{"|".join(_WEEKDAYS)})
          | (?P<month>{_MONTH})(?:,?\ +(?P<month_year>{_YEAR}))? )
      | (?P<year>{_YEAR})
    )(?![\w/-]|\.\w)""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_COUNTED = pattern(
    r" *(?:%|[kmgt]i?b\b|[mn]?s\b"
    r"|(?:bit|byte|char|item|line|millisecond|row|second|time|token)s?\b)",
    re.IGNORECASE,
)
_AHEAD = pattern(rf"in +(?P<count>{_COUNT}) +(?P<unit>{_UNIT})s?", re.IGNORECASE | re.ASCII)
_STEPS = {"last": -1, "yesterday": -1, "this": 0, "today": 0, "next": 1, "tomorrow": 1}
_ADVICE = "Or use words: yesterday, last week, in March, 3 days ago, next Friday, in 2 weeks."

_DATES = pattern(
    r"\[(?=from |since |until )(?:(?:from|since) ([^][]{1,60}?))? ?(?:until ([^][]{1,60}))?\]$",
    re.IGNORECASE,
)


def system_clock() -> datetime:
    return datetime.now(UTC)


def parse_duration(text: str) -> timedelta:
    """Read a length of time, such as 90m or 7d."""
    if match := _DURATION.fullmatch(text.strip()):
        seconds = float(match[1]) * _UNITS[match[2].casefold()]
        if 0 < seconds <= _LONGEST.total_seconds():
            return timedelta(seconds=seconds)
    raise InvalidInput("That is not a duration of up to 100 years. Write it as 30m, 12h, 7d or 2w.")


def parse_date(text: str, zone: tzinfo | None = None) -> datetime:
    """Read a date in any unambiguous spelling. One without a zone is in `zone`, or the user's."""
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        moment = _parse_spelled(text)
    if moment.year not in YEARS:
        raise InvalidInput(f"The year {moment.year} is out of range. {_DATE_ADVICE}")
    return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)


def parse_epoch(number: float) -> datetime:
    """Read seconds since 1970, or the milliseconds that JavaScript tools write."""
    seconds = number / 1000 if number > 1e11 else number
    if not 1e8 < seconds < 7e9:
        raise InvalidInput(f"That number is not a time in seconds since 1970. {_DATE_ADVICE}")
    return datetime.fromtimestamp(seconds, UTC)


def _parse_spelled(text: str) -> datetime:
    from dateutil import parser

    year_first = bool(re.match(r"\s*\d{4}\D", text))
    # Two readings with different defaults agree only when the text gives year, month and day.
    readings = ((False, datetime(2000, 1, 1)), (not year_first, datetime(2004, 3, 2)))  # noqa: DTZ001
    try:
        with warnings.catch_warnings(action="error", category=parser.UnknownTimezoneWarning):
            one, other = (
                parser.parse(text[:100], dayfirst=day_first, default=default)
                for day_first, default in readings
            )
        one.utcoffset()  # Raises for an offset of a day or more.
    except parser.UnknownTimezoneWarning:
        raise InvalidInput(f"The date's time zone is ambiguous. {_DATE_ADVICE}") from None
    except (ValueError, ArithmeticError):
        raise InvalidInput(f"That is not a date. {_DATE_ADVICE}") from None
    if one != other:
        raise InvalidInput(f"The date is incomplete, or ambiguous in day and month. {_DATE_ADVICE}")
    return one


def age(moment: datetime, now: datetime) -> str:
    """The distance between two times in a few characters: 5m, 2h, 3d."""
    seconds = abs((now - moment).total_seconds())
    for unit in ("y", "mo", "d", "h", "m"):
        number = int(seconds // _UNITS[unit])
        if number > 1 or (number and unit != "mo"):  # Up to two months, days say more.
            return f"{number}{unit}"
    return "now"


def ago(moment: datetime, now: datetime) -> str:
    """The distance with its direction: "5m ago" or "in 2h"."""
    distance = age(moment, now)
    if distance == "now":
        return "just now" if moment <= now else "in a moment"
    return f"{distance} ago" if moment < now else f"in {distance}"


def local(moment: datetime) -> str:
    """The time in the user's zone, to the minute."""
    return f"{moment.astimezone():%Y-%m-%d %H:%M}"


def iso(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")


class TimeRole(Enum):
    """What an option does with its time."""

    POINT = auto()
    START = auto()
    END = auto()
    AS_OF = auto()
    """A period stands for its end so far, so that "today" includes what was just written."""


_CONTRARY = {TimeRole.START: ("before", "until"), TimeRole.END: ("since", "after", "from")}


@dataclass(frozen=True)
class Period:
    start: datetime | None
    end: datetime | None
    words: str
    at: tuple[int, int]
    """Where the words stand in the text."""


def find_period(text: str, now: datetime) -> Period | None:
    """The first time that a query names."""
    for match in _PHRASE.finditer(text[:2000]):
        said = _groups(match)
        if _is_ordinary(said, text[match.end() : match.end() + 40], now):
            continue
        if bounds := _bounds(said, now):
            start, end = bounds
            sides = {"since": (start, None), "after": (end, None), "before": (None, start)}
            sides["until"] = sides["before"]
            words = " ".join(match[0].split())
            return Period(*sides.get(said["link"], bounds), words, match.span())
    return None


def _groups(match: re.Match[str]) -> dict[str, str]:
    return {name: words.lower() for name, words in match.groupdict("").items()}


def _is_ordinary(said: dict[str, str], after: str, now: datetime) -> bool:
    """Whether the words name no time here, as in "it may fail", "port 2024" or "the week view"."""
    if said["year"]:
        # No memory is older than the tools that wrote it: "after 2000" is about something else.
        is_recent = now.year - 15 <= int(said["year"]) <= now.year
        return not said["link"] or not is_recent or bool(_COUNTED.match(after))
    if said["date"][-1:].isdigit():
        return bool(_COUNTED.match(after))
    if said["which"] or said["month_year"]:
        return False
    return bool(said["unit"] or (said["month"] and not said["link"]))


def parse_moment(text: str, now: datetime, role: TimeRole = TimeRole.POINT) -> datetime:
    """Read a date, an age such as 7d, or words. A period stands for its start."""
    text = text.strip()
    if text.lower() == "now":
        return now
    if ahead := _AHEAD.fullmatch(text.lower()):
        return _shifted(now, _number(ahead["count"]), ahead["unit"])
    match = _PHRASE.fullmatch(text)
    said = _groups(match) if match else None
    if said and (bounds := _bounds(said, now)):
        start, end = bounds
        link = said["link"]
        if link in _CONTRARY.get(role, ()):
            raise InvalidInput(f'"{link}" says the opposite of this option. Give only the time.')
        if said["ago"]:
            return _shifted(now, -_number(said["ago"]), said["ago_unit"])
        if link == "after":
            return end
        # A date is its midnight, as a script expects of 2026-03-01.
        if role is TimeRole.AS_OF and not said["date"] and link not in ("before", "until"):
            return max(start, min(end - timedelta(microseconds=1), now))
        return start
    try:
        if _DURATION.fullmatch(text):
            return now - parse_duration(text)
        return parse_date(text)
    except InvalidInput as error:
        raise InvalidInput(f"{error} {_ADVICE}") from None


def _shifted(now: datetime, amount: int, unit: str) -> datetime:
    moved = _plus(_wall_time(now), amount, unit)
    if moved.year not in YEARS:
        raise InvalidInput(f"The year {moved.year} is out of range. Give a nearer time.")
    return moved.astimezone(UTC)


def _bounds(said: dict[str, str], now: datetime) -> tuple[datetime, datetime] | None:
    """The start and the end of the period that the words name, if there is such a period."""
    local = _wall_time(now)
    try:
        if unit := said["past_unit"] or said["whole_unit"]:
            return _plus(local, -_number(said["past"]), unit).astimezone(UTC), now
        unit, inside = _named(said, local)
        start = _floor(inside, unit)
        if start.year not in YEARS:
            return None
        return start.astimezone(UTC), _plus(start, 1, unit).astimezone(UTC)
    except (ValueError, OverflowError):  # The 30th of February, or 999 years ago.
        return None


def _named(said: dict[str, str], local: datetime) -> tuple[str, datetime]:
    """The unit of the calendar that the words name, and a moment inside it."""
    from dateutil import parser

    which = said["which"]
    if said["ago"]:
        return said["ago_unit"], _plus(local, -_number(said["ago"]), said["ago_unit"])
    if said["day"] or said["unit"]:
        unit = said["unit"] or "day"
        return unit, _plus(local, _STEPS.get(said["day"] or which, 0), unit)
    if said["year"]:
        return "year", local.replace(year=int(said["year"]), day=1)
    if said["weekday"]:
        days = _WEEKDAYS.index(said["weekday"]) - local.weekday()
        if not which and said["link"] == "until":
            return "day", _plus(local, days % 7, "day")
        return "day", _plus(local, days + 7 * _cycles(which, days), "day")
    unit = "day" if said["date"] else "month"
    words = said["date"] or f"{said['month']} {said['month_year']}"
    inside = parser.parse(words, default=local.replace(day=1))
    if re.search(_YEAR, words):
        return unit, inside
    days = (_floor(inside, unit) - _floor(local, unit)).days
    return unit, _plus(inside, _cycles(which, days), "year")


def _cycles(which: str, days_ahead: int) -> int:
    """How many weeks or years away "last", "this" or "next" puts a day that is so far ahead.

    Without such a word, it is the latest such day.
    """
    if which == "next" and days_ahead <= 0:
        return 1
    if (which == "last" and days_ahead >= 0) or (not which and days_ahead > 0):
        return -1
    return 0


def _wall_time(now: datetime) -> datetime:
    """The local time with no zone, so that a day is a day across a change to summer time."""
    return now.astimezone().replace(tzinfo=None)


def _plus(moment: datetime, amount: int, unit: str) -> datetime:
    from dateutil.relativedelta import relativedelta

    return moment + relativedelta(**{f"{unit}s": amount})  # type: ignore[arg-type]


def _floor(moment: datetime, unit: str) -> datetime:
    """The start of the minute, hour, day, week, month or year."""
    minute = moment.replace(second=0, microsecond=0)
    day = minute.replace(hour=0, minute=0)
    return {
        "minute": minute,
        "hour": minute.replace(minute=0),
        "day": day,
        "week": day - timedelta(days=day.weekday()),
        "month": day.replace(day=1),
        "year": day.replace(month=1, day=1),
    }[unit]


def _number(word: str) -> int:
    """The number in digits or in a word. "A", "an" and nothing are one."""
    if word.isdigit():
        return int(word)
    return _NUMBERS.index(word) + 1 if word in _NUMBERS else 1


def split_dates(typed: str, now: datetime) -> tuple[str, datetime | None, datetime | None]:
    """Split a line such as `Postgres 16 [from March]` into its text and its dates."""
    typed = typed.strip()
    match = _DATES.search(typed)
    if match is None:
        return typed, None, None
    start, end = (parse_moment(words, now) if words else None for words in match.groups())
    return typed[: match.start()].strip(), start, end
