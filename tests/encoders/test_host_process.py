"""Selection works whatever the application has done with torch."""

import os
import subprocess
import sys
from contextlib import contextmanager

import pytest
import torch

from langchain_icat import FTDExampleSelector, KNNExampleSelector, TransformerEncoder
from langchain_icat.encoders import bert
from langchain_icat.frechet import search
from tests.encoders import tiny_models

FORKING = """
import os, signal, sys
import langchain_icat.store.connection, langchain_icat.store.settings

assert not {"torch", "chromadb"} & sys.modules.keys()
import torch
from langchain_icat import FTDExampleSelector, load_examples
from langchain_icat.encoders import model
from langchain_icat import environment

torch.set_num_threads(2)
selector = FTDExampleSelector.from_examples(load_examples("starter")[:20])
select = lambda: selector.select_examples({"question": "Who wrote Emma?"})
before = select()
assert "transformers" not in sys.modules

def fork():
    # As if another thread were loading a model.
    with model._LOADING:
        if not (child := os.fork()):
            signal.alarm(60)
            os._exit(select() != before)
    assert os.waitpid(child, 0)[1] == 0

fork()
assert select() == before
# As with an OpenMP that cannot dismiss its threads.
environment._pause = lambda: None
fork()
assert select() == before and torch.get_num_threads() == 2
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_selects_after_its_parent_has_and_neither_imports_transformers():
    threads = {"OMP_NUM_THREADS": "2", "MKL_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
    subprocess.run([sys.executable, "-c", FORKING], check=True, env=os.environ | threads)


@contextmanager
def float64_by_default():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("state", [float64_by_default, lambda: torch.autocast("cpu")])
@pytest.mark.parametrize(
    ("kind", "kernel"), [("BertModel", None), ("MPNetModel", search.FloatKernel)]
)
def test_torchs_defaults_change_no_selection(tmp_path, monkeypatch, state, kind, kernel):
    def selections(folder):
        examples = [{"question": f"who is {a}{b} {b}"} for a in "abcdef" for b in "uvwxyz"]
        for selector in (FTDExampleSelector, KNNExampleSelector):
            built = selector.from_examples(examples, encoder=TransformerEncoder(folder))
            yield built.select_with_scores("who is it")

    for name in ("usual", "other"):
        tiny_models.save(tmp_path / name, kind)
    if kernel:
        monkeypatch.setattr(search, "best_kernel", lambda _: kernel)
    expected = list(selections(tmp_path / "usual"))
    usable = bert._has_onednn(), [search.works(each) for each in search.KERNELS]
    bert._has_onednn.cache_clear()
    with state():
        assert list(selections(tmp_path / "other")) == expected
        assert (bert._has_onednn(), list(map(search.works, search.KERNELS))) == usable
