"""On another device, each selector chooses what it chooses on the CPU."""

import pytest
import torch

from langchain_icat import (
    FTDExampleSelector,
    KNNExampleSelector,
    MMRExampleSelector,
    TransformerEncoder,
    TunedExampleSelector,
)

# Any device but plain "cpu" takes the GPU's batches, blocks and kernel.
DEVICE = "cuda" if torch.cuda.is_available() else "cpu:0"
KINDS = [FTDExampleSelector, KNNExampleSelector, MMRExampleSelector, TunedExampleSelector]


def on_both(kind, examples):
    encoders = (TransformerEncoder(device=device) for device in ("cpu", DEVICE))
    return [kind.from_examples(examples, encoder=encoder) for encoder in encoders]


def assert_alike(on_cpu, on_device, cases):
    for case in cases:
        expected, found = (
            each.select_with_scores(case["question"]) for each in (on_cpu, on_device)
        )
        assert [each.id for each in found] == [each.id for each in expected]
        distances = [each.distance for each in expected]
        assert [each.distance for each in found] == pytest.approx(distances, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_a_pool_that_changes_selects_the_same(kind, starter):
    selectors = on_both(kind, starter[20:60])
    assert_alike(*selectors, starter[:10])
    for selector in selectors:
        ids = selector.store.add_examples(starter[10:20])
        selector.store.delete(ids[:3])
    assert_alike(*selectors, starter[:15])


@pytest.mark.parametrize("kind", KINDS)
def test_the_applications_autocast_changes_nothing(kind, starter):
    with torch.autocast(torch.device(DEVICE).type):
        assert_alike(*on_both(kind, starter[10:50]), starter[:10])
