import uuid

import pytest

from langchain_icat import ChromaExampleStore


@pytest.fixture(params=["folder", "server"])
def open_store(request, tmp_path):
    """Opens the same collection afresh on each call."""
    if request.param == "folder":
        return lambda **options: ChromaExampleStore(tmp_path / "pool", **options)
    server, name = request.getfixturevalue("chroma_server"), f"pool-{uuid.uuid4()}"
    return lambda **options: ChromaExampleStore(
        client=server.client(), collection_name=name, **options
    )
