"""A tuning that Chroma keeps."""

import uuid

import chromadb
import pytest

from langchain_icat import KNNExampleSelector, TunedExampleSelector
from langchain_icat.store.tunings import Tunings
from tests.store.support import WordEncoder, requests, word_store

POOL, UNSEEN = requests(60), requests(4, seed=1)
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

    def catalogue():
        return client.get_collection(f"icat-tuning-{client.get_collection(name).id.hex}")

    opened().store.add_examples(POOL)
    return client, opened, catalogue


def test_a_restart_tunes_and_encodes_nothing_and_selects_as_memory_does(reopen):
    in_memory, restarted = TunedExampleSelector.from_examples(POOL, encoder=WordEncoder()), reopen()
    assert restarted.tune() == restarted.report == in_memory.report
    assert selections(restarted) == selections(in_memory)
    assert restarted.store.encoder.texts == len(UNSEEN)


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


def test_an_untuned_store_selects_as_knn_until_someone_tunes(own_client):
    _, opened, _ = own_client
    listed = opened(shortlist=200)
    with pytest.warns(UserWarning, match=r"selector\.tune\(\)") as caught:
        assert selections(listed) == selections(KNNExampleSelector(opened().store))
    assert len(caught) == 1
    opened().tune()
    assert selections(listed) == selections(opened())


def test_a_store_remembers_its_output_keys_and_names_others(own_client):
    _, opened, _ = own_client
    report = opened(output_keys=["metadata.verb"]).tune()
    assert (opened().tune(), opened().output_keys) == (report, ["metadata.verb"])
    with pytest.warns(UserWarning, match=r"\['metadata.verb'\], not \['answer'\]"):
        opened(output_keys=["answer"]).warm_up()


def test_a_tuner_that_is_overtaken_ends_with_the_winners_tuning(own_client, monkeypatch):
    _, opened, catalogue = own_client
    write, fast = Tunings._write, opened(output_keys=["metadata.verb"])

    def overtaken(*arguments):
        monkeypatch.setattr(Tunings, "_write", write)
        write(*arguments)
        fast.tune()

    monkeypatch.setattr(Tunings, "_write", overtaken)
    slow = opened()
    slow.tune()
    assert slow.output_keys == ["metadata.verb"]
    assert selections(slow) == selections(fast) == selections(opened())
    assert len({row.partition("/")[0] for row in catalogue().get()["ids"]}) == 1


def test_a_damaged_tuning_is_learned_again_with_its_keys(own_client):
    _, opened, catalogue = own_client
    report = opened(output_keys=["metadata.verb"], seed=2).tune()
    part = next(row for row in catalogue().get()["ids"] if "/" in row)
    catalogue().update([part], metadatas=[{"json.0": "AAAA"}])
    assert opened().report == report
    assert part not in catalogue().get()["ids"]


def test_a_tuning_of_a_newer_format_is_refused(own_client):
    _, opened, catalogue = own_client
    opened().tune()
    catalogue().update(catalogue().get(where={"whole": True})["ids"], metadatas=[{"format": 3}])
    with pytest.raises(ValueError, match=r"format 3.*Upgrade"):
        opened().tune()


def test_a_collection_made_anew_inherits_no_tuning(own_client):
    client, opened, _ = own_client
    opened().tune()
    client.delete_collection(repr(opened().store).split("'")[1])
    assert opened().report.scores == {}
