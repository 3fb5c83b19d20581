import asyncio
import gc

import chromadb
import psutil
import pytest

from langchain_icat import FTDExampleSelector, TunedExampleSelector
from tests.store.support import nearest_number, numbered, numbers_in, requests, word_store

PAGE = "<html><body><h1>Sign in</h1></body></html>"


def chroma_says(kind, message):
    return {"error": kind, "message": message}


REFUSALS = [
    (502, PAGE, ConnectionError, "502 Bad Gateway.*behind the proxy"),
    (401, PAGE, PermissionError, "401 Unauthorized.*API key or token"),
    (401, chroma_says("AuthorizationError", "Bad token"), PermissionError, "Bad token.*API key"),
    (403, chroma_says("AuthError", "Not yours"), PermissionError, "Not yours.*has permission"),
    (429, chroma_says("RateLimitError", "Slow down"), OSError, "Slow down.*Wait"),
    (422, chroma_says("ChromaError", "Quota exceeded: rows"), OSError, "rows.*quota raised"),
    (400, chroma_says("QuotaError", "Too many rows"), OSError, "Too many rows.*quota raised"),
    (413, PAGE, OSError, "413.*request's size"),
    (500, chroma_says("InternalError", "No space"), OSError, "No space.*server's log"),
    (500, PAGE, OSError, "500.*server's log"),
    (404, PAGE, OSError, "404.*address is a Chroma server's"),
    (302, "", OSError, "302.*login page"),
    (200, PAGE, OSError, "not JSON.*login page"),
]


def calls_on(store):
    return [
        store.count,
        lambda: store.add_examples(numbered(5, 6)),
        lambda: store.delete(["0" * 32]),
        lambda: nearest_number(store, 1, shortlist=2),
    ]


def test_every_refusal_is_an_os_error_with_its_remedy(proxy, name):
    client = proxy.client()
    store = word_store(client=client, collection_name=name)
    store.add_examples(numbered(0, 3))
    for status, body, kind, message in REFUSALS:
        proxy.rule = lambda *_, answer=(status, body): answer
        for call in [*calls_on(store), lambda: word_store(proxy.url)]:
            with pytest.raises(kind, match=message) as caught:
                call()
            assert "<html>" not in str(caught.value)
    proxy.rule = lambda *_: None
    store.add_examples(numbered(5, 6))
    assert numbers_in(store) == [0, 1, 2, 5]


def test_a_warm_selector_that_holds_its_pool_goes_on_without_the_server(proxy, name):
    pool = requests(60)
    word_store(proxy.url, collection_name=name).add_examples(pool)
    TunedExampleSelector(word_store(proxy.url, collection_name=name)).tune()
    store = word_store(proxy.url, collection_name=name)
    selectors = [kind(store, k=1) for kind in (TunedExampleSelector, FTDExampleSelector)]
    for selector in selectors:
        selector.warm_up()
    proxy.rule = lambda *_: (503, "")
    assert [selector.select_examples(pool[5]) for selector in selectors] == [[pool[5]]] * 2
    assert proxy.refused == []
    for call in (store.refresh, selectors[0].tune, lambda: store.delete(filter={"n": 1})):
        with pytest.raises(ConnectionError):
            call()
        assert [selector.select_examples(pool[5]) for selector in selectors] == [[pool[5]]] * 2
    assert len(proxy.refused) == 3
    # An agent asks for the examples that it has shown.
    assert store.get_examples([selectors[0].select_with_scores(pool[5])[0].id]) == [pool[5]]


def test_a_refusal_of_cloud_keeps_its_status(proxy, name):
    store = word_store(client=proxy.cloud_client(), collection_name=name)
    proxy.rule = lambda *_: (403, chroma_says("ChromaError", "Permission denied."))
    with pytest.raises(PermissionError, match="has permission"):
        store.count()


def test_a_frozen_server_is_named_in_bounded_time(chroma_server, name, monkeypatch):
    client = chroma_server.client()
    store = word_store(client=client, collection_name=name)
    store.add_examples(numbered(0, 3))
    opening = [
        lambda: word_store(client=client, collection_name=name),
        lambda: word_store(chroma_server.url),
    ]
    with monkeypatch.context() as patch, chroma_server.frozen():
        patch.setenv("LANGCHAIN_ICAT_TIMEOUT", "0.1")
        for call in calls_on(store) + opening:
            with pytest.raises(ConnectionError, match=r"timed out.*LANGCHAIN_ICAT_TIMEOUT"):
                call()
    assert store.count() == 3


def test_the_users_own_calls_on_the_client_are_as_before(proxy, name, monkeypatch):
    client = proxy.client()
    word_store(client=client, collection_name=name)
    monkeypatch.setenv("LANGCHAIN_ICAT_TIMEOUT", "1e-9")
    assert client.get_collection(name).count() == 0
    proxy.rule = lambda *_: (403, chroma_says("AuthError", "Not yours"))
    with pytest.raises(chromadb.errors.ChromaAuthError):
        client.heartbeat()


def test_a_collection_that_is_made_anew_is_not_taken_for_the_old_one(chroma_server, name):
    client = chroma_server.client()
    old = word_store(client=client, collection_name=name)
    client.delete_collection(name)
    new = word_store(client=client, collection_name=name, input_keys=["other"])
    with pytest.raises(OSError, match="has been deleted"):
        old.add_examples(numbered(0, 1))
    assert new.count() == 0


def test_the_sockets_of_dropped_stores_close(chroma_server, name):
    def sockets():
        gc.collect()
        return {each.laddr for each in psutil.Process().net_connections("tcp")}

    before = sockets()
    stores = [word_store(chroma_server.url, collection_name=name) for _ in range(3)]
    with pytest.raises(OSError, match="nowhere"):
        word_store(f"{chroma_server.url}?database=nowhere")
    assert len(sockets() - before) >= 3
    stores.clear()
    assert not sockets() - before


@pytest.mark.parametrize("value", ["soon", "0", "nan"])
def test_a_time_limit_that_is_none_is_named(tmp_path, monkeypatch, value):
    monkeypatch.setenv("LANGCHAIN_ICAT_TIMEOUT", value)
    with pytest.raises(ValueError, match=f"LANGCHAIN_ICAT_TIMEOUT is '{value}'"):
        word_store(tmp_path)


def test_what_is_no_synchronous_client_is_named(chroma_server):
    asynchronous = asyncio.run(chromadb.AsyncHttpClient("127.0.0.1", chroma_server.port))
    for client in (asynchronous, 8000):
        with pytest.raises(TypeError, match=f"{type(client).__name__}.*synchronous"):
            word_store(client=client)


@pytest.mark.parametrize("source", ["environment", ".env"])
def test_settings_for_a_server_never_change_the_place(
    proxy, chroma_server, name, tmp_path, monkeypatch, source
):
    settings = {
        "CHROMA_API_IMPL": "chromadb.api.fastapi.FastAPI",
        "CHROMA_SERVER_HOST": "127.0.0.1",
        "CHROMA_SERVER_HTTP_PORT": str(proxy.server_port),
        "CHROMA_DB_IMPL": "duckdb+parquet",
        "IS_PERSISTENT": "false",
        "PERSIST_DIRECTORY": str(tmp_path / "other"),
        "MIGRATIONS": "none",
    }
    proxy.rule = lambda *_: (503, "")
    with monkeypatch.context() as patch:
        patch.chdir(tmp_path)
        if source == ".env":
            (tmp_path / ".env").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
        else:
            for variable, value in settings.items():
                patch.setenv(variable, value)
        word_store(tmp_path / "pool").add_examples(numbered(0, 3))
        assert word_store(chroma_server.url, collection_name=name).count() == 0
    assert proxy.refused == []
    assert numbers_in(word_store(tmp_path / "pool")) == [0, 1, 2]
