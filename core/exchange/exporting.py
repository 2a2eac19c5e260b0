"""Writes the store's projects and memories as JSON Lines."""

import json
from collections.abc import Iterator
from dataclasses import asdict

from memdesk.core.desk import Desk
from memdesk.core.exchange import records
from memdesk.core.model import Status
from memdesk.core.review import proposals
from memdesk.core.store import memories, projects

_BATCH = 500


def export_lines(desk: Desk) -> Iterator[str]:
    yield json.dumps({"record": "export", "format": records.EXPORT_FORMAT})
    last = 0
    announced: set[str] = set()
    while True:
        # A short transaction for each batch: a pager that waits must not hold up a purge.
        with desk.database.read() as db:
            where = f"m.row > :last ORDER BY m.row LIMIT {_BATCH}"
            found = memories.select(db, desk.clock(), where, last=last)
            batch = [desk.guard.conceal(db, memory) for memory in found]
            asked = {memory.id: proposals.get(db, memory.id) for memory in batch}
            known = projects.with_keys(db)
        if not batch:
            return
        for project, keys in known:
            if project.id not in announced:
                announced.add(project.id)
                yield json.dumps({"record": "project", **asdict(project), "keys": keys})
        for memory in batch:
            if memory.status is Status.PURGED:
                yield json.dumps({"record": "purged", "id": memory.id})
            else:
                line = {"record": "memory"} | records.of_memory(memory)
                if proposal := asked[memory.id]:
                    line |= {"proposes": proposal.kind, "target": proposal.target}
                yield json.dumps(line)
        last = batch[-1].row
