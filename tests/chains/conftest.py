import pytest

from langchain_icat import KNNExampleSelector


@pytest.fixture(scope="session")
def selector(starter):
    """A small pool, since these tests are about what follows a selection."""
    return KNNExampleSelector.from_examples(starter[::10], k=3)
