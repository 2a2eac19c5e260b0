"""Fits the hits and the facts that an agent has asked for into its token budget."""

import json
from dataclasses import replace

from memdesk.core.display import agent_text, visible
from memdesk.core.model.queries import Fact, Hit, Results
from memdesk.core.text.limits import check_budget

_AROUND_THE_HITS = 100
_LEAST_WORTH_SHOWING = 20


def fit_hits(results: Results, budget: int) -> Results:
    """Keep the best hits whole. A text too long for what is left is cut, and marked so."""
    left = check_budget(budget) - _AROUND_THE_HITS
    kept = []
    for position, hit in enumerate(results.hits):
        cost = _cost(hit)
        # A long text leaves half of the room to the hits after it.
        room = left if position == len(results.hits) - 1 else max(left // 2, min(left, 300))
        if cost > room:
            hit = replace(hit, memory=replace(hit.memory, tags=hit.memory.tags[:3]))
            bare = _cost(replace(hit, memory=replace(hit.memory, text=""), is_cut=True))
            if room - bare < _LEAST_WORTH_SHOWING:
                continue
            text = agent_text.cut(hit.memory.text, room - bare)
            hit = replace(hit, memory=replace(hit.memory, text=text), is_cut=True)
            cost = _cost(hit)
        kept.append(hit)
        left -= cost
    return replace(results, hits=tuple(kept), omitted=len(results.hits) - len(kept))


def fit_facts(facts: list[Fact], budget: int) -> list[Fact]:
    """Keep the facts that fit, each whole."""
    from memdesk.core.display import json_shapes

    left, kept = check_budget(budget) - _AROUND_THE_HITS, []
    for fact in facts:
        line = json.dumps(json_shapes.of_fact(fact), ensure_ascii=False)
        cost = agent_text.count_tokens(visible(line))
        if cost <= left:
            kept.append(fact)
            left -= cost
    return kept


def _cost(hit: Hit) -> int:
    from memdesk.core.display import json_shapes  # It loads much that a hook does not need.

    # The structured form is the larger one, and clients pass on either.
    fields = json.dumps(json_shapes.of_recalled(hit) | {"text": ""}, ensure_ascii=False)
    return agent_text.count_tokens(fields) + agent_text.count_tokens(
        agent_text.quoted(hit.memory.text)
    )
