"""A tuning that Chroma keeps."""

import uuid

import chromadb
import pytest
from langchain_icat.store.tuning_shelf import TuningShelf

from langchain_icat import FTDExampleSelector, TunedExampleSelector
from tests.store.support import WordEncoder, requests, word_store

POOL, UNSEEN = requests(120), requests(8, seed=1)
pytestmark = pytest.mark.filterwarnings("error:.*selects")


class Counting(WordEncoder):
    texts = 0

    def encode(self, texts):
        self.texts += len(texts)
        return super().encode(texts)


def selections(selector):
    return [selector.select_examples({"question": asked["question"]}) for asked in UNSEEN]


@pytest.fixture
def reopen(open_store):
    """Opens a tuned store afresh, as another process would."""
    store = open_store(encoder=WordEncoder())
    store.add_examples(POOL)
    assert TunedExampleSelector(store).tune().winner == "tuned"
    return lambda **options: TunedExampleSelector(open_store(encoder=Counting()), **options)


@pytest.fixture
def own_client():
    """Opens a store on a client that the test may look into."""
    client, name = chromadb.EphemeralClient(), f"pool-{uuid.uuid4()}"

    def opened(**options):
        return TunedExampleSelector(word_store(client=client, collection_name=name), **options)

    def siblings():
        mark = client.get_collection(name).id.hex
        return sorted(
            (c for c in client.list_collections() if mark in c.name), key=lambda c: c.name
        )

    opened().store.add_examples(POOL)
    return client, opened, siblings


def test_a_restart_tunes_and_encodes_nothing_and_selects_as_memory_does(reopen):
    in_memory, restarted = TunedExampleSelector.from_examples(POOL, encoder=WordEncoder()), reopen()
    assert restarted.tune() == restarted.report == in_memory.report
    assert selections(restarted) == selections(in_memory)
    assert restarted.store.encoder.texts == len(UNSEEN)
    assert selections(FTDExampleSelector(restarted.store)) == selections(
        FTDExampleSelector(in_memory.store)
    )


def test_a_shortlist_filters_first_and_holds_no_pool(reopen):
    wanted = {"filter": {"metadata.tenant": "b"}}
    listed = reopen(shortlist=40, **wanted)
    assert selections(listed) == selections(reopen(**wanted))
    assert listed.store.backend._pool.entries == ()


def test_others_writes_and_tunings_reach_a_shortlist_at_once_and_a_pool_on_refresh(reopen):
    listed, held, writer = reopen(shortlist=200), reopen(), reopen(seed=1)
    before = selections(listed)
    assert selections(held) == before
    writer.store.add_examples(UNSEEN)
    assert [chosen[0] for chosen in selections(listed)] == UNSEEN
    writer.store.delete(filter={"metadata.verb": "count"})
    assert all(e["metadata"]["verb"] != "count" for chosen in selections(listed) for e in chosen)
    report = writer.tune()
    held.store.refresh()
    assert selections(listed) == selections(held) == selections(writer)
    assert listed.report == held.report == report


def test_an_untuned_store_falls_back_until_someone_tunes(own_client):
    _, opened, _ = own_client
    listed = opened(shortlist=200)
    with pytest.warns(UserWarning, match=r"selector\.tune\(\)") as caught:
        assert selections(listed) == selections(FTDExampleSelector(opened().store))
    assert len(caught) == 1
    opened().tune()
    assert selections(listed) == selections(opened())


def test_a_store_remembers_its_output_keys_and_names_others(own_client):
    _, opened, _ = own_client
    report = opened(output_keys=["metadata.verb"]).tune()
    assert (opened().tune(), opened().output_keys) == (report, ["metadata.verb"])
    with pytest.warns(UserWarning, match=r"\['metadata.verb'\], not \['answer'\]"):
        opened(output_keys=["answer"]).warm_up()


def test_a_tuning_that_fails_halfway_leaves_the_last_and_is_tidied_away(own_client, monkeypatch):
    _, opened, siblings = own_client
    opened().tune()
    before = selections(opened())
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(TuningShelf, "put_vectors", lambda *_: 1 / 0)
        opened(seed=1).tune()
    assert selections(opened()) == selections(opened(shortlist=200)) == before
    assert len(siblings()) == 3
    opened(seed=2).tune()
    assert len(siblings()) == 2


def test_a_tuner_that_is_overtaken_ends_with_the_winners_tuning(own_client, monkeypatch):
    _, opened, siblings = own_client
    write, fast = TuningShelf.put_vectors, opened(output_keys=["metadata.verb"])

    def overtaken(*arguments):
        monkeypatch.setattr(TuningShelf, "put_vectors", write)
        fast.tune()
        write(*arguments)

    monkeypatch.setattr(TuningShelf, "put_vectors", overtaken)
    slow = opened()
    assert slow.tune() == fast.report
    assert selections(slow) == selections(fast) == selections(opened())
    assert len(siblings()) == 2


def test_an_example_added_while_tuning_gets_its_vector(own_client, monkeypatch):
    _, opened, siblings = own_client
    write = TuningShelf.put_vectors

    def interrupted(*arguments):
        monkeypatch.setattr(TuningShelf, "put_vectors", write)
        opened().store.add_examples(UNSEEN)
        write(*arguments)

    monkeypatch.setattr(TuningShelf, "put_vectors", interrupted)
    opened().tune()
    assert siblings()[1].count() == len(POOL) + len(UNSEEN)


def test_missing_vectors_are_made_again(own_client):
    _, opened, siblings = own_client
    opened().tune()
    before, vectors = selections(opened()), siblings()[1]
    for options in ({}, {"shortlist": 200}):
        vectors.delete(vectors.get(limit=100)["ids"])
        assert selections(opened(**options)) == before
        assert vectors.count() == len(POOL)


def test_a_damaged_tuning_is_named_and_can_be_replaced(own_client):
    _, opened, siblings = own_client
    opened().tune()
    before, catalogue = selections(opened()), siblings()[0]
    part = next(row for row in catalogue.get()["ids"] if "/" in row)
    catalogue.update([part], metadatas=[{"json.0": "AAAA"}])
    with pytest.warns(UserWarning, match="damaged"):
        opened().tune()
    assert selections(opened()) == before


def test_a_collection_made_anew_inherits_no_tuning(own_client):
    client, opened, _ = own_client
    opened().tune()
    client.delete_collection(repr(opened().store).split("'")[1])
    assert opened().report.scores == {}
