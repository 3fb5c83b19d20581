import pytest
from huggingface_hub import constants

from langchain_icat.encoders import model
from tests.encoders import tiny_models


@pytest.fixture
def folder(tmp_path):
    """A folder that holds a tiny BERT."""
    tiny_models.save(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def hub(tmp_path, monkeypatch, request):
    """A stand-in for the Hub, with an empty cache. Its one model is `hub.name`."""
    with tiny_models.Hub() as server:
        server.name = f"tests/model-{abs(hash(request.node.nodeid))}"
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        yield server
        server.shutdown()


@pytest.fixture
def no_shared_models(monkeypatch):
    """Load each model anew, as another process would."""
    monkeypatch.setattr(model, "_load", model._load.__wrapped__)
