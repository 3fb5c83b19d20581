import uuid

import pytest

from tests.deployment.proxy import Proxy


@pytest.fixture
def name():
    """A collection that no other test uses."""
    return f"pool-{uuid.uuid4()}"


@pytest.fixture
def proxy(chroma_server):
    with Proxy(chroma_server.port) as running:
        yield running
