"""A shortlist finds what the whole pool would, within a filter and a tenant's boundary."""

import shutil
import uuid
from pathlib import Path

import chromadb
import pytest

from langchain_icat import FTDExampleSelector, TunedExampleSelector
from langchain_icat.store import shortlist
from tests.store.support import WordEncoder, numbered, word_store

pytestmark = pytest.mark.filterwarnings("ignore:The store has not been tuned")
QUESTIONS = [f"how is topic{n} done" for n in range(8)]
SHARED = [{"question": q} for q in (QUESTIONS[0], "far away", "quite another matter")]


def new_store():
    return word_store(client=chromadb.EphemeralClient(), collection_name=f"pool-{uuid.uuid4()}")


def selected(store, question, k=1, size=50, **options):
    selector = TunedExampleSelector(store, k=k, shortlist=size, **options)
    return selector.select_examples({"question": question})


def of_tenant(n, question):
    owner = {"tenant": f"t{n}"}
    return {"question": question} | (owner if n % 2 else {"metadata": owner})


def crowded_store():
    store = new_store()
    store.add_examples(of_tenant(n, question) for n in range(200) for question in QUESTIONS)
    store.add_examples(SHARED)
    return store


@pytest.fixture(scope="module")
def crowded():
    return crowded_store()


def test_each_of_200_tenants_with_the_same_questions_finds_its_own(crowded):
    for n in range(0, 200, 3):
        question = QUESTIONS[n % 8]
        assert selected(crowded, question, filter={"tenant": f"t{n}"}) == [of_tenant(n, question)]
    assert crowded._pool is None


def test_shared_examples_are_found_behind_all_the_tenants(crowded):
    for question in (QUESTIONS[0], QUESTIONS[5]):
        found = selected(crowded, question, k=6)
        assert (found[0], len(found)) == (SHARED[0], 3)
    found = selected(crowded, QUESTIONS[3], k=20, filter={"tenant": {"$in": ["t8", None]}})
    assert (found[0], len(found)) == (of_tenant(8, QUESTIONS[3]), 8 + 3 - 1)
    assert crowded._pool is None


def test_a_tenant_that_is_too_large_to_list_finds_its_own(crowded, monkeypatch):
    monkeypatch.setattr(shortlist, "ROWS_AT_ONCE", 4)
    for n in range(0, 200, 21):
        found = selected(crowded, QUESTIONS[2], size=3, filter={"tenant": f"t{n}"})
        assert found == [of_tenant(n, QUESTIONS[2])]


def test_equal_questions_cost_the_index_no_other_example(monkeypatch):
    with monkeypatch.context() as patch:
        # Chroma links the rows of one write in several threads, so the graph would differ by run.
        patch.setattr("langchain_icat.store.collection.ROWS_AT_ONCE", 1)
        crowded = crowded_store()
        ids = crowded.add_examples(others := numbered(0, 100))
    means = crowded.encoding.means([example["question"] for example in others])
    found = [row for mean in means for row in crowded._collection.query(mean, 1)]
    assert (crowded._collection.get_with_means(ids)[1] == means).all()
    assert found == ids


def test_the_search_widens_past_copies_of_one_question(crowded):
    found = selected(crowded, QUESTIONS[1], k=3, size=3, tenant_key=None)
    assert len({example["question"] for example in found}) == 3


def test_a_large_share_of_the_pool_is_searched_by_the_index(monkeypatch):
    monkeypatch.setattr(shortlist, "_MOST_EXACT", 10)
    store = new_store()
    store.add_examples({**e, "tenant": "a" * (e["n"] < 60)} for e in numbered(0, 80))
    exact, short = (selected(store, "what is item 5 of 5", k=2, size=n) for n in (None, 10))
    assert short == exact


def test_a_call_that_names_no_tenant_follows_what_others_write(open_store):
    store, other = open_store(encoder=WordEncoder()), open_store(encoder=WordEncoder())
    ids = other.add_examples({**example, "org": "a"} for example in numbered(0, 40))
    with pytest.raises(ValueError, match="belong to tenants"):
        selected(store, "what is item", size=2, tenant_key="org")
    for example, doomed in zip(SHARED, (ids[:1], ids[1:9], ids[9:10]), strict=True):
        other.delete(doomed)
        [shared] = other.add_examples([example])
        assert selected(store, "what is item", k=3, size=2, tenant_key="org") == [example]
        other.delete([shared])


def test_the_rows_of_the_first_release_are_filtered_by_nested_fields(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("tuning_1.zip"), tmp_path)
    monkeypatch.setattr(shortlist, "ROWS_AT_ONCE", 4)
    wanted = {"filter": {"metadata.verb": "sort"}, "tenant_key": None}
    selector = FTDExampleSelector(word_store(tmp_path), k=15, shortlist=15, **wanted)
    found = selector.select_examples({"question": "count"})
    assert [example["metadata"]["verb"] for example in found] == ["sort"] * 15


@pytest.mark.filterwarnings("ignore:The filter")
@pytest.mark.parametrize(("other_fields", "listed"), [(0, 300), (0, 1), (20, 1)])
def test_a_shortlist_filters_as_the_whole_pool_does(other_fields, listed, monkeypatch):
    monkeypatch.setattr(shortlist, "ROWS_AT_ONCE", listed)
    others = {f"field{n}": n for n in range(other_fields)}
    scores = [1, 2, 2.0, 2.5, 3, "2", None, "long " * 60]
    store = new_store()
    store.add_examples({"question": f"is it {s!r:.5}", **others, "score": s} for s in scores)
    conditions = [{name: n} for name in ("$eq", "$ne", "$gte", "$lt") for n in (2, 2.5, "2")]
    lists = [{"$in": [2, 2.5]}, {"$nin": [2]}, {"$in": [1, "2"]}, {"$in": [3, None]}]
    for condition in [*conditions, *lists, None, scores[-1]]:
        exact, short = (
            selected(store, "is it", k=2, size=size, filter={"score": condition})
            for size in (None, 8)
        )
        assert short == exact, condition


@pytest.mark.parametrize("field", [{"Tenant": "a"}, {"metadata": '{"tenant": "a"}'}])
def test_a_tenant_under_another_spelling_is_found_and_deleted(open_store, field):
    store, own = open_store(), {"question": "who is it", **field}
    store.add_examples([own, *numbered(0, 40)])
    assert selected(store, "what is item", size=2, filter={"tenant": "a"}) == [own]
    assert store.delete(filter={"tenant": {"$nin": ["a", None]}}) == 0
    assert store.delete(filter={"tenant": "a"}) == 1
