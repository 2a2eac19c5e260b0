import pytest

from memdesk.core.text.times import system_clock


@pytest.fixture
def clock(clock):
    """Transcripts' files are dated by the system's clock."""
    clock.now = system_clock()
    return clock


@pytest.fixture
def desk(open_desk, api):
    return open_desk(api)


def pages_of(agent):
    pages = [agent.learn()]
    while pages[-1].next:
        pages.append(agent.learn(pages[-1].next))
    return pages


def material(person, agent, **options):
    """All that a new run gives."""
    person.start_learning(**options)
    return "\n".join(line for page in pages_of(agent) for line in page.prompts + page.rules)
