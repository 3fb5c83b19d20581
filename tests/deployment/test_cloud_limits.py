"""Through a local proxy that enforces the documented quotas. Chroma Cloud itself is never asked."""

import pytest

from langchain_icat import FTDExampleSelector, TunedExampleSelector
from tests.deployment.proxy import cloud_limits
from tests.store.support import requests, word_store

FIELDS = {f"field{n}": n for n in range(9)}
NINE_PREDICATES = {"$and": [{name: value} for name, value in FIELDS.items()]}
WIDE = {"context": "é" * 9000} | {f"{'long_name_' * 4}{n}": "x" * 5 for n in range(40)}


def test_a_pool_is_kept_tuned_and_searched_within_the_quotas(proxy, name):
    proxy.rule = cloud_limits
    examples = [example | FIELDS for example in requests(320)]
    examples[0] |= WIDE
    for example in examples[1:]:
        example["field8"] = -1
    store = word_store(client=proxy.cloud_client(), collection_name=name)
    ids = store.add_examples(examples)
    TunedExampleSelector(store).tune()
    assert store.get_examples() == examples

    def select(kind, store):
        selector = kind(store, k=3, shortlist=500, filter=NINE_PREDICATES)
        return selector.select_examples(examples[0])

    for kind in (FTDExampleSelector, TunedExampleSelector):
        assert select(kind, store) == examples[:1]
    assert proxy.refused == []

    # A plain client does not say that it is Cloud's, so the first refusal has to.
    for kind in (FTDExampleSelector, TunedExampleSelector):
        assert select(kind, word_store(client=proxy.client(), collection_name=name)) == examples[:1]
    assert len(proxy.refused) == 2

    store.delete(ids[1:])
    assert store.count() == 1
    assert len(proxy.refused) == 2


def test_an_example_past_the_quotas_is_refused_by_name(proxy, name):
    proxy.rule = cloud_limits
    store = word_store(client=proxy.cloud_client(), collection_name=name)
    with pytest.raises(OSError, match=r"Metadata value size.*quota raised"):
        store.add_examples([{"question": "Why?", "context": "x" * 70_000}])
    assert store.count() == 0
