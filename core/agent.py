"""The agent's way in. It can propose, write scratch and read: nothing here approves."""

import uuid
from datetime import datetime
from typing import IO

from memdesk.core import writing
from memdesk.core.desk import Desk
from memdesk.core.errors import NeedsPerson
from memdesk.core.exchange import importing
from memdesk.core.exchange.importing import ImportReport, Options
from memdesk.core.model import Actor, AuthorKind, Draft
from memdesk.core.progress import Progress, quietly
from memdesk.core.reader import Reader
from memdesk.core.search.results import Results
from memdesk.core.store.visibility import Filters
from memdesk.core.writing import Written


class Agent:
    def __init__(self, desk: Desk, name: str, session: str | None = None) -> None:
        self._desk = desk
        self.actor = Actor(
            AuthorKind.AGENT,
            desk.guard.label(name, most=100).strip() or "agent",
            desk.guard.label(session) if session else uuid.uuid4().hex,
        )

    def now(self) -> datetime:
        return self._desk.clock()

    def remember(self, draft: Draft) -> Written:
        """Propose a durable memory, or write scratch that only this session recalls."""
        return writing.remember(self._desk, self.actor, draft)

    def recall(self, query: str, limit: int = 10, filters: Filters | None = None) -> Results:
        return Reader(self._desk, self.actor).search(query, limit, filters=filters)

    def propose_file(
        self, file: IO[bytes], name: str, options: Options, progress: Progress = quietly
    ) -> ImportReport:
        if options.approve:
            raise NeedsPerson("Only a person can approve an import.")
        return importing.import_lines(self._desk, self.actor, file, name, options, progress)
