"""A memory's status at the time `:now`, and the review queue, as SQL over `memories m`.

This stands apart from `visibility`, so that `waiting_count` need not load the model's classes.
"""

WAITING_HANDOFF = """(m.status = 'pending' AND m.type = 'handoff' AND m.tier = 'working'
                      AND m.source IS NULL)"""
STATUS = f"""CASE WHEN m.expires_at <= :now AND (m.status = 'active' OR {WAITING_HANDOFF})
             THEN 'expired' ELSE m.status END"""
"""Expiry needs no sweep, since every read goes through this."""

NOT_IN_A_GROUP = """NOT EXISTS (SELECT 1 FROM proposals g CROSS JOIN memories q ON q.id = g.memory
                    WHERE g.target = m.id AND g.kind = 'group' AND q.status = 'pending')"""
WAITING = f"m.status = 'pending' AND {STATUS} = 'pending' AND {NOT_IN_A_GROUP}"
"""The review queue, which is every project's."""
