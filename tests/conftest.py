import os

import pytest
from hypothesis import settings

from langchain_icat import FTDExampleSelector, TransformerEncoder, load_examples
from tests.stand_ins.chroma_server import ChromaServer
from tests.stand_ins.hosted import redirect_providers
from tests.stand_ins.provider_server import ProviderServer

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")
# A developer's own settings must not send the tests' prompts anywhere.
os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")
os.environ["no_proxy"] = ",".join(filter(None, [os.environ.get("no_proxy"), "127.0.0.1"]))


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LANGCHAIN_ICAT_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def encoder():
    return TransformerEncoder()


@pytest.fixture(scope="session")
def starter():
    return load_examples("starter")


@pytest.fixture(scope="session")
def selector(starter):
    """FTD over the starter pool. Tests must not add to it."""
    return FTDExampleSelector.from_examples(starter, k=3)


@pytest.fixture
def provider():
    with ProviderServer() as server:
        yield server


@pytest.fixture
def hosted_stand_ins(provider, monkeypatch):
    redirect_providers(provider, monkeypatch)


@pytest.fixture(scope="session")
def chroma_server(tmp_path_factory):
    with ChromaServer(tmp_path_factory.mktemp("chroma")) as server:
        yield server
