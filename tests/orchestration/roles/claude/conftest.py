import pytest

from inquest.orchestration.roles.claude.reasoner import Claude
from tests.support.anthropic_server import AnthropicServer


@pytest.fixture
def server():
    with AnthropicServer() as running:
        yield running


@pytest.fixture
async def connect(server):
    """Makes reasoners that talk to the local server, and closes them."""
    made = []

    def make(**settings):
        made.append(Claude(server.settings(**settings)))
        return made[-1]

    yield make
    for claude in made:
        await claude.close()
