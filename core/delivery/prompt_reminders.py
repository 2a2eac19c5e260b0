"""Finds the memories that bear on a prompt: the usual search, behind a stricter gate.

A hit's score is scaled against the other hits, so the gate reads its raw evidence.
"""

import math
import re
from collections.abc import Sequence

from memdesk.core.delivery import briefing
from memdesk.core.delivery.already_loaded import ClientRuleFiles
from memdesk.core.delivery.tool_calls import ReasonsByRow
from memdesk.core.desk import Desk
from memdesk.core.display import agent_text
from memdesk.core.model import MemoryType
from memdesk.core.model.queries import Hit
from memdesk.core.store.visibility import View
from memdesk.core.text.limits import valid_text
from memdesk.core.text.words import any_of

_MOST_DELIVERED = 3
_LEAST_EVIDENCE = 0.36
"""If no hit has this much, the prompt gets nothing."""
_MORE_FOR_A_QUESTION = 0.2
"""Rules govern work. A prompt that only asks for an explanation seldom needs one."""
_FURTHEST_BEHIND = 0.15
"""How far the second and the third may score below the best."""
_LONGEST = 4000
_SEARCHED = 10
_QUESTION = re.compile(
    r"""(?: \W* (?: ok | okay | thanks | great | hm+ | so | and | now | wait | please | just
                  | can\ you | could\ you )\b ){0,4} \W*
        (?: what | which | who | where | when | why | how\ (?:does|is|are|many|much|far)
          | is | are | does | did | explain | describe | summari[sz]e | show | list | tell
          | walk\ me | remind\ me | find )\b""",
    re.IGNORECASE | re.VERBOSE,
)
_LONGEST_SMALL_TALK = 120
_SMALL_WORDS = """
    y n k yes yeah yep yup no nope ok okay sure fine good great nice perfect cool right correct
    exactly agreed alright lgtm please pls thanks thank thx ty cheers sorry hi hello hey hm hmm oh
    ah go on ahead for continue proceed carry keep going resume next again try retry wait hold stop
    cancel never mind nevermind undo do did done it that this these those them one both all first
    second last other the a an and but so then now just let lets s t m d ll re ve i we you me is
    are was were be sounds looks makes sense works worked with to of much very too not don what why
    how where back can could would will really option
    oui non ouais d accord merci beaucoup vas-y allez-y allez continuez poursuis parfait super
    bien très c est ça ca bon il te vous plaît plait attends encore fais-le fais le bonjour salut
    ja nein danke bitte weiter mach mache machen gut sehr genau passt los das es warte nochmal
    klar vielen dank hallo fortfahren
    sí si vale gracias muchas continúa continua sigue adelante por favor perfecto bueno dale
    hazlo espera claro de acuerdo hola sim não obrigado obrigada pode continuar prossiga certo
    tá isso segue em frente sì grazie vai avanti va bene perfetto procedi pure aspetta ciao
    nee bedankt ga door verder prima goed tak nie dzięki dziękuję dalej kontynuuj dobrze
    evet hayır tamam devam et teşekkürler
    да нет ок хорошо спасибо продолжай продолжайте давай дальше пожалуйста отлично стоп так дякую
    네 예 응 아니요 좋아 좋아요 계속 계속해 계속해줘 계속하세요 진행해 진행해줘 감사합니다 고마워
"""
# These scripts put no space between words.
_UNSPACED_SMALL_TALK = (
    "是的|好的|可以|继续|繼續|谢谢|謝謝|没问题|等等|[是好对對行嗯请請吧了不]"
    "|はい|いいえ|うん|続けて|続き|進めて|ください|お願いします|お願い|ありがとうございます|ありがとう|了解|です"
)
_SMALL_TALK = any_of(",".join(_SMALL_WORDS.split()), _UNSPACED_SMALL_TALK)


def is_small_talk(prompt: str) -> bool:
    """Whether a prompt only steers the conversation, in any of several languages."""
    if len(prompt) > _LONGEST_SMALL_TALK:
        return False
    return not any(map(str.isalpha, _SMALL_TALK.sub("", prompt)))


def for_prompt(
    desk: Desk, view: View, prompt: str, rule_files: ClientRuleFiles, by_meaning: bool
) -> ReasonsByRow:
    """Find the few memories that bear most on a prompt, less those that the client has."""
    prompt = agent_text.without_frames(prompt[: 10 * _LONGEST])[:_LONGEST]
    # The space says that the last word is finished.
    query = valid_text(prompt) + " "
    hits = desk.engine.search(query, view, _SEARCHED, by_meaning=by_meaning).hits
    best = {hit.memory.row: _reason(hit) for hit in relevant_hits(prompt, hits)}
    with desk.database.read() as db:
        return rule_files.not_loaded(db, best)


def relevant_hits(prompt: str, hits: Sequence[Hit]) -> list[Hit]:
    """Keep the best hit and those close behind it, if there is strong evidence for any."""
    # A handoff is for one branch, and only a briefing knows which.
    hits = [hit for hit in hits if hit.memory.type is not MemoryType.HANDOFF]
    needed = _LEAST_EVIDENCE
    if _QUESTION.match(prompt[:200]):
        needed += _MORE_FOR_A_QUESTION
    if all(_evidence(hit) < needed for hit in hits):
        return []
    best = sorted(hits, key=_priority, reverse=True)[:_MOST_DELIVERED]
    # Where the rules on a topic have triggers, they come at their moment, and guesses add little.
    if any(hit.memory.paths or hit.memory.commands for hit in hits):
        return best[:1]
    return [hit for hit in best if _priority(best[0]) - _priority(hit) <= _FURTHEST_BEHIND]


def _evidence(hit: Hit) -> float:
    if hit.closeness is None:
        return 0.33 * hit.word_strength
    return hit.closeness + 0.1 * hit.word_strength


def _priority(hit: Hit) -> float:
    """Of two that match alike, a short rule goes before a long description."""
    text = hit.memory.text[:_LONGEST]
    return hit.score + 0.1 * math.log(briefing.wording_weight(text)) - 0.04 * math.log(len(text))


def _reason(hit: Hit) -> str:
    words = f"{hit.coverage:.0%} of the prompt's words"
    return words if hit.closeness is None else f"{words}, closeness in meaning {hit.closeness:.2f}"
