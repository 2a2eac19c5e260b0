"""Secrets in sentences.

Each rule starts from a word that is not plain English, since there are few, and then reads the
sentence around it.
"""

import re

from memdesk.core.guard.names import ABOUT_WORDS, Clue, clue_in
from memdesk.core.guard.randomness import is_random, is_wordlike
from memdesk.core.guard.rules.rule import Rule, text_after, text_before
from memdesk.core.guard.values import Bar
from memdesk.core.guard.vocabulary import word_set

_HINTS = ("pass", "pw", "secret", "token", "key", "cred", "psk", " pat")
_TRANSLATIONS = (
    *("密码", "密碼", "パスワード", "비밀번호", "пароль", "contraseña", "mot de passe"),
    *("senha", "kennwort", "passwort", "wachtwoord"),
)
_REACH = 140
_ENDS_NOUN_PHRASE = word_set("and at but for i if in now of on so that there to until we when")

_ODD_WORD = r"""
    (?<![^\s(]) (?= ["'`][^\s"'`] | \*\*\w
      | (?=\S{6}) (?: [A-Za-z][a-z]{0,30}+ (?: [^a-z\s.,;:)'-] | -\w{2,20}+- | [.-]\S{0,30}\d )
                    | [\d!@#$%^&*+/_~-] | [A-Za-z]{16} ) )
"""
_NOUN = r"""
    \b (?P<noun> pass\ ?(?:word|phrase|code)s? | pw | psk | credentials? | creds | (?-i:PAT)
               | \w{0,40}? (?: password | passwd | pwd | pass | secret | key | token ) )
    (?![\w-]) [*`]{0,2}
"""
_NOUNS = re.compile(rf"(?ix) {_NOUN}")
_WORD_START = re.compile(r"[^A-Za-z0-9+/]")
_QUALIFIER = re.compile(r"(\w+)[ -]\Z")
_ADVERBS = (
    r"(?: \s+ (?: now|still|just|currently|actually|always|literally|simply|this|set\ to ) )*"
)
# Between the noun and the value: "for the staging db is now", "was changed to", "(prod):".
_LINK = re.compile(
    rf"""(?ix)
    (?: \s* \([^()\n]{{1,40}}\)
      | \s+ (?: for|of|on|to|in|at|from|that|which|i|we|you|they|he|she|used ) \b
        (?: (?! \s(?:and|but|because|so|if|when|while)\s | [.!?;]\s ) [^\n] ){{0,70}}? )?
    (?: (?: \s+ (?: is|was|are|be|becomes|became|remains|reads ) | 's
                  | \s+ (?:will|should|must|would|has|had)\s+be(?:en)? ) {_ADVERBS} :?
      | (?: \s+ (?: is|was|has|have|been|got|just|now ) )*
        \s+ (?: (?:re)?set|changed|rotated|updated|switched|defaults ) (?:\s+\w+)?? \s+to :?
      | \s* (?: [:=—–→] | -{{1,2}}>? ) \** | ,?\s+ (?: it's | it\ is | use | try ) )
    \s* (?: ```\w*\n )? \(? \Z"""
)
_TO = re.compile(
    r"(?ix) (?: \s+ (?:for|of|on|in|from|back) \b [^\n.;]{0,60}? )? \s+ (?:to|as) \s+ \Z"
)
_CHANGE = re.compile(
    r"(?i)\b(?:(?:re)?set|chang|rotat|updat|switch|mak|made|export|sav|put)\w*\s[^.\n]{0,50}\Z"
)
_DIRECT = re.compile(r"\s{1,2}\(?\Z")
_SENTENCE_END = re.compile(r"[.!?]\s+(?!\s*(?i:it|here|the\ new|new\b|use\b))|\n\s*\n\s*\w.*\n")
_NAMES_SOMETHING_ELSE = re.compile(
    r"""(?ix) \b (?: commit|sha\d*|hash|digest|checksum|fingerprint|thumbprint|id|uuid|etag|version
        |revision|build|request|trace|job|run|pod|branch|image|tag|ticket|issue|pr
        |named|called|name|host|user|username|port|file|bucket|folder
        |doc|sheet|project|account|session|customer|item )
    \W{0,3} (?: (?:is|was) \W{1,3} )? \Z"""
)
_NOUN_FOLLOWS = re.compile(
    rf"""(?ix) (?: "[^"\n]+" | '[^'\n]+' | `[^`\n]+` | \S+ ) \s+
    (?: (?: is|was|as|for ) \s+ | \( | <-+\s* )
    (?: (?:the|our|my|your|its|a|an) \s+ )? (?: (?!(?:of|for|to|in|with|that)\b) [\w-]+ \s ){{0,3}}?
    {_NOUN} (?: [ ]+ (?P<next>\w+) )?"""
)


def _clue_for(noun: re.Match[str]) -> Clue | None:
    start = noun.start("noun")
    if is_random(_WORD_START.split(noun.string[max(0, start - 24) : start])[-1]):
        return None  # a line of Base64 that happens to end like a noun
    qualifier = _QUALIFIER.search(noun.string, max(0, start - 20), start)
    name = re.sub(r"(?i)^pass ?(word|phrase|code)s?$", r"pass\1", noun["noun"]).replace(
        "PAT", "pat"
    )
    clue = clue_in(name.lower() if name.istitle() else name, qualifier[1] if qualifier else "")
    if clue and name.lower() == "pass":  # mostly the verb
        return Clue(clue.kind, Bar.KEYLIKE)
    return clue.beyond_plain_words() if clue else None


def _introduced(found: re.Match[str]) -> Clue | None:
    before = text_before(found, _REACH)
    if not any(map(before.lower().__contains__, _HINTS)):
        return None
    for noun in reversed(list(_NOUNS.finditer(before))[-4:]):
        clue = _clue_for(noun)
        lead, gap = before[: noun.start("noun")], before[noun.end("noun") :].lstrip("*`")
        if clue and (clue := _linked(clue, lead, gap, noun["noun"].lower())):
            return clue
    return None


def _linked(clue: Clue, lead: str, gap: str, noun: str) -> Clue | None:
    """The clue, with the bar that the words between the noun and the value call for."""
    if _NAMES_SOMETHING_ELSE.search(gap[-24:]) and not re.match(r"\s+(?:for|of|on|to)\b", gap):
        return None
    if _LINK.match(gap) or (_TO.match(gap) and _CHANGE.search(lead)):
        return clue
    if _DIRECT.match(gap):
        if "_" in noun:  # as in "-e DB_PASSWORD postgres:16"
            return Clue(clue.kind, Bar.OPAQUE)
        if noun == "pass":
            return Clue(clue.kind, Bar.CHOSEN) if "user" in lead[-40:].lower() else None
        is_token = clue.bar is Bar.KEYLIKE
        return Clue(clue.kind, Bar.GENERATED) if is_token else clue
    first_word = gap.split(maxsplit=1)[:1]
    is_about = not ABOUT_WORDS.isdisjoint(first_word) or noun == "pass"
    if is_about or _SENTENCE_END.search(gap) or _NAMES_SOMETHING_ELSE.search(gap[-24:]):
        return None
    is_short = len(gap.split()) <= 8 and not re.search(r"\b(?:in|at|by|since|see|under) \W?\Z", gap)
    return Clue(clue.kind, Bar.OPAQUE) if is_short and not re.search(r"=|\w[(\[]", gap) else None


def _explained(found: re.Match[str]) -> Clue | None:
    noun = _NOUN_FOLLOWS.match(text_after(found, 300))
    if not noun or _NAMES_SOMETHING_ELSE.search(text_before(found, 24)):
        return None
    following = (noun["next"] or "").lower()
    if following and following not in _ENDS_NOUN_PHRASE:
        return None
    clue = _clue_for(noun)
    if clue is None:
        return None
    return Clue(clue.kind, Bar.GENERATED) if clue.bar is Bar.KEYLIKE else clue


def _login_pair(found: re.Match[str]) -> Clue:
    could_be_path_or_id = found["joint"] == "/" or found["noun"].lower() == "account"
    return Clue("password", Bar.KEYLIKE if could_be_path_or_id else Bar.CHOSEN)


def _app_password(found: re.Match[str]) -> str | None:
    """Google and Apple issue four groups of four letters, which four short words also fit."""
    return "password" if sum(map(is_wordlike, re.split("[ -]", found["value"]))) < 3 else None


RULES = (
    Rule("noun-then-value", _HINTS, _ODD_WORD, _introduced),
    Rule("value-then-noun", _HINTS, _ODD_WORD, _explained),
    Rule(
        "plain-word-password",
        ("pass",),
        r"""
        \b (?: (?i: pass(?:word|phrase) ) \ (?: (?:for|to|on)\ [\w -]{1,40}?\ )?
               (?:is|was) (?:\ now)? :?
             | with\ (?:the\ )? pass(?:word|phrase) )
        \ (?: (?=["']) | (?= [a-z]{7,40}+ \.? (?: $ | (?<=\.)\  | ["`] ) ) )
        """,
        Clue("password", Bar.LITERAL),
    ),
    Rule(
        "translated-label",
        _TRANSLATIONS,
        rf"""(?u: (?i: {"|".join(map(re.escape, _TRANSLATIONS))} ) ) ["']? [ ]?
             (?: [:=是为為は] | (?:es|est|ist|é)[ ] ) :? [ ]?""",
        Clue("password", Bar.CHOSEN),
    ),
    Rule(
        "login-pair",
        ("login", "log in", "logged in", "sign in", "signed in", "cred", "user/pass", "account"),
        r"""
        \b (?P<noun> (?i: log(?:ged)?\ ?in | sign(?:ed)?\ in | credentials | creds | account
                        | user(?:name)?/pass(?:word)? ) )
        \b (?: [^\n]{0,50}? (?: \ (?:with|as|is|are|using|use) | [:=—(] ) )? [ *]{0,3}
        [`"']? [\w.@+-]{2,64}+ [`"']? (?P<joint> \ ?/\ ? | :(?!/) | \ (?:and|with)\  )
        """,
        _login_pair,
    ),
    Rule(
        "pin",
        ("pin", "passcode", "code"),
        r"""
        (?: \bPIN | _PIN | \b(?i: passcode | (?:door|alarm|unlock|access|pin)\ code ) )
        (?: \ (?:for|of|on|to)\ [\w -]{1,40}? )? (?: \ is:?\  | \ ?[:=]\ ? ) ["'`]?
        (?P<value> \d{4,10} ) \b (?!\ digits)
        """,
        "PIN",
    ),
    Rule(
        "seed-phrase",
        ("mnemonic", "phrase"),
        r"""
        (?i: mnemonic | (?:seed|recovery)[ _]phrase ) ["']? (?: \ is:?\  | \ ?[:=]\s{0,2} ) ["'`]?
        (?P<value> (?: (?!(?:the|and|for|with|that|not)\b) [a-z]{3,8}\  ){11,23} [a-z]{3,8} ) \b
        """,
        "recovery phrase",
    ),
    Rule(
        "app-password",
        ("password",),
        r"""
        (?i: app[ _-](?:specific\ )?password | (?:mail|smtp|host)_password ) [^\n]{0,40}? [ ="'`]
        (?P<value> [a-z]{4} (?:[ -][a-z]{4}){3} ) \b
        """,
        _app_password,
    ),
)
