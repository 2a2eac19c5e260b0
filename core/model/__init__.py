"""The values that core takes and returns. Those of a memory are imported from here."""

from memdesk.core.model.memory import *  # noqa: F403
