"""Several stores, as on several machines, and the exports that pass between them."""

import json

from memdesk.core.agent import Agent
from memdesk.core.imports.formats.source_entries import Record
from memdesk.core.imports.save_entries import ImportRun
from memdesk.core.model.imports import Options
from memdesk.core.person import Person
from memdesk.core.sharing import merge


class Machine(Person):
    def __init__(self, desk, name):
        super().__init__(desk, name)
        self.desk = desk
        self.agent = Agent(desk, "codex")

    def take(self, source, **options):
        """Merge another machine's export, or the lines of one."""
        lines = source.upkeep.export() if isinstance(source, Machine) else source
        numbered = [(number, Record(json.loads(line))) for number, line in enumerate(lines, 1)]
        with self.desk.rehearsed(options.get("dry_run", False)) as desk:
            run = ImportRun(desk, self.actor, Options(**options))
            merge.merge_export(run, numbered, "export")
            return run.report()

    def own(self, memory):
        return self.get(memory.id)

    def waiting(self):
        self.sync()
        return self.at_rows(self.queue())

    def records(self, *kinds):
        """Those lines of its export, in an order and with ids that no machine affects."""
        lines = (json.loads(line) for line in self.upkeep.export())
        chosen = [line | {"project": None} for line in lines if line["record"] in kinds]
        for line in chosen:
            line["revisions"] = sorted(line.get("revisions", ()), key=json.dumps)
        return sorted(chosen, key=json.dumps)


def sync(*machines):
    for _ in range(2):
        for machine in machines:
            for other in machines:
                report = machine.take(other)
                assert report.problems == ()
