"""Every part of a server's address is honoured or refused, and its password is never shown."""

import base64
import logging
import traceback

import chromadb
import pytest

from langchain_icat.store.connection import collection_names
from tests.store.support import numbered, word_store

PASSWORD = "s3cret"


def all_said_by(error):
    chain = [error]
    while earlier := chain[-1].__cause__ or chain[-1].__context__:
        chain.append(earlier)
    return "".join([*traceback.format_exception(error), *map(repr, chain)])


@pytest.mark.parametrize("ending", ["/", "/api/v2", "/api/v2/"])
def test_an_address_may_end_in_the_path_of_the_api(chroma_server, name, ending):
    word_store(chroma_server.url + ending, collection_name=name)
    assert name in collection_names(chroma_server.url)


def test_the_path_of_a_proxy_is_kept(proxy):
    proxy.rule = lambda path, _: (503, {"message": path})
    with pytest.raises(ConnectionError, match=r"\(/my%20chroma/api/v2/auth"):
        word_store(f"{proxy.url}/my%20chroma/")


def test_an_address_may_name_a_tenant_and_a_database(chroma_server, name):
    address = f"{chroma_server.url}/?tenant={name}&database=prod"
    with pytest.raises(OSError, match="Create that tenant and database"):
        word_store(address)
    admin = chromadb.AdminClient(chroma_server.client().get_settings())
    admin.create_tenant(name)
    admin.create_database("prod", name)
    word_store(address, collection_name=name).add_examples(numbered(0, 2))
    own = chromadb.HttpClient("127.0.0.1", chroma_server.port, tenant=name, database="prod")
    assert own.get_collection(name).count() == 2
    assert name not in collection_names(chroma_server.url)


@pytest.mark.parametrize(
    "address",
    [
        "http://{host}?api_key={password}",
        "http://{host}?{password}",
        "http://{host}?tenant=",
        "http://{host}?tenant=one&tenant=two",
        "http://{host}/#{password}",
        "http://me:{password}/1@{host}",
        "http://me:1#{password}@{host}",
        "htp://me:{password}@{host}",
        "http://me:{password}@{host}x",
        "http://me:{password}",
        "http://",
        "http://{host}/api/v1",
        "http://{host}/api/v2/tenants/acme/databases/prod",
        "{host}",
        "me:{password}@{host}/chroma",
        "http:/me:{password}@{host}",
    ],
)
def test_an_address_that_cannot_be_honoured_is_refused(proxy, tmp_path, monkeypatch, address):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="address") as caught:
        word_store(address.format(host=f"127.0.0.1:{proxy.server_port}", password=PASSWORD))
    assert PASSWORD not in all_said_by(caught.value)
    assert not proxy.logins
    assert not list(tmp_path.iterdir())


def test_a_password_reaches_the_server_and_nothing_else(proxy, name, caplog):
    caplog.set_level(logging.DEBUG)
    address = proxy.url.replace("//", f"//me:{PASSWORD}%2F[@@")
    store = word_store(address, collection_name=name)
    assert proxy.logins == {"Basic " + base64.b64encode(f"me:{PASSWORD}/[@".encode()).decode()}
    said = repr(store)
    for status in (401, 404):
        proxy.rule = lambda *_, status=status: (status, "")
        for call in (store.count, lambda: word_store(address)):
            with pytest.raises(OSError, match=str(status)) as caught:
                call()
            said += all_said_by(caught.value)
    assert "HTTP Request" in caplog.text
    assert PASSWORD not in said + caplog.text


def test_the_password_of_the_users_own_client_is_in_no_error(proxy, name):
    client = chromadb.HttpClient(proxy.url.replace("//", f"//me:{PASSWORD}@"))
    store = word_store(client=client, collection_name=name)
    proxy.rule = lambda *_: (401, "")
    with pytest.raises(PermissionError) as caught:
        store.count()
    assert PASSWORD not in all_said_by(caught.value)


def test_a_token_that_no_header_can_hold_is_not_shown(proxy, name):
    client = proxy.client()
    store = word_store(client=client, collection_name=name)
    client._server._session.headers["X-Chroma-Token"] = f"{PASSWORD}\n"
    with pytest.raises(OSError, match="line break") as caught:
        store.count()
    assert PASSWORD not in all_said_by(caught.value)


def test_looking_for_a_store_creates_none(tmp_path):
    assert collection_names(str(tmp_path / "pool")) == collection_names(str(tmp_path)) == []
    assert not list(tmp_path.iterdir())
