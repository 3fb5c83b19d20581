"""A store refuses whatever changes its encoder's vectors, and nothing else."""

import shutil

import chromadb
import numpy as np
import pytest
import transformers
from huggingface_hub import hf_hub_download

from langchain_icat import ChromaExampleStore, FTDExampleSelector, TransformerEncoder
from langchain_icat.store.settings import adopt_settings, fingerprint, new_settings
from tests.encoders import tiny_models

EXAMPLES = [{"question": f"who is {name}"} for name in ("Ann", "Bob", "Cyrus", "Dee")]


@pytest.fixture
def open_store(request):
    client, name = chromadb.EphemeralClient(), f"pool-{abs(hash(request.node.nodeid))}"

    def opened(encoder=None):
        store = ChromaExampleStore(client=client, collection_name=name, encoder=encoder)
        store.add_examples(EXAMPLES)
        return store

    yield opened
    client.delete_collection(name)


def assert_each_finds_itself(store):
    selector = FTDExampleSelector(store, k=1)
    for example in EXAMPLES:
        assert selector.select_with_scores(example) == [(example, pytest.approx(0, abs=0.02))]


def other_weights(folder):
    tiny_models.save(folder, seed=1)


def one_other_word(folder):
    model = transformers.AutoModel.from_pretrained(folder)
    model.embeddings.word_embeddings.weight.data[4] += 1
    model.save_pretrained(folder)


def one_more_word(folder):
    tokenizer = tiny_models.word_pieces()
    tokenizer.add_tokens(["cyrus"])
    tokenizer.save_pretrained(folder)


def cased(folder):
    tiny_models.change_json(folder / "tokenizer_config.json", do_lower_case=False)


def other_activation(folder):
    tiny_models.change_json(folder / "config.json", hidden_act="relu")


@pytest.mark.parametrize(
    "change", [other_weights, one_other_word, one_more_word, cased, other_activation]
)
def test_a_folder_that_has_changed_is_refused(folder, open_store, change):
    running = open_store(TransformerEncoder(folder))
    change(folder)
    with pytest.raises(ValueError, match=f"other files in the encoder's folder '{folder}'"):
        open_store()
    with pytest.raises(ValueError, match="was built with revision"):
        open_store(TransformerEncoder(folder))
    assert_each_finds_itself(running)


@pytest.mark.parametrize("kind", ["BertModel", "RobertaModel"])
def test_overwriting_the_weights_in_place_leaves_a_running_encoder_alone(tmp_path, kind):
    for seed in (0, 1):
        tiny_models.save(tmp_path / str(seed), kind, seed=seed)
    encoder = TransformerEncoder(tmp_path / "0")
    before = encoder.encode(["who"])
    shutil.copyfile(tmp_path / "1/model.safetensors", tmp_path / "0/model.safetensors")
    np.testing.assert_array_equal(encoder.encode(["who"]), before)


def test_new_weights_that_arrive_after_opening_are_refused(folder, open_store):
    open_store(TransformerEncoder(folder))
    shutil.rmtree(folder)
    store = open_store()
    other_weights(folder)
    with pytest.raises(ValueError, match="have changed"):
        assert_each_finds_itself(store)


def test_a_folder_may_move(folder, open_store):
    open_store(TransformerEncoder(folder))
    moved = folder.rename(folder.with_name("moved"))
    assert_each_finds_itself(open_store(TransformerEncoder(moved)))
    assert open_store().get_examples() == EXAMPLES
    with pytest.raises(OSError, match="If it has moved, pass encoder="):
        assert_each_finds_itself(open_store())


def test_a_store_without_a_digest_or_a_probe_knows_its_encoder_by_the_revision(folder):
    recorded = new_settings(TransformerEncoder(folder), None)
    del recorded["weights"], recorded["probe"]
    moved = folder.rename(folder.with_name("moved"))
    adopt_settings(recorded, TransformerEncoder(moved), None, "It")
    other_weights(moved)
    with pytest.raises(ValueError, match="It was built with encoder"):
        adopt_settings(recorded, TransformerEncoder(moved), None, "It")


def test_notes_another_device_and_another_spelling_change_nothing(folder, open_store):
    open_store(TransformerEncoder(folder))
    (folder / "notes.txt").write_text("Deployed on Monday.")
    tiny_models.change_json(folder / "config.json", transformers_version="9.0")
    assert_each_finds_itself(open_store())
    assert_each_finds_itself(open_store(TransformerEncoder(folder, device="cpu:0", layer=3)))


def test_a_hub_model_may_be_saved_into_a_folder(folder, hub, open_store, tmp_path):
    hub.commit(folder)
    open_store(TransformerEncoder(hub.name))
    for auto in (transformers.AutoModel, transformers.AutoTokenizer):
        auto.from_pretrained(folder).save_pretrained(tmp_path / "baked")
    assert_each_finds_itself(open_store(TransformerEncoder(tmp_path / "baked")))
    other_weights(tmp_path / "baked")
    with pytest.raises(ValueError, match=f"built with encoder '{hub.name}', not"):
        open_store(TransformerEncoder(tmp_path / "baked"))


def test_a_store_keeps_to_its_commit_on_the_hub(folder, hub, open_store, tmp_path):
    first = hub.commit(folder)
    open_store(TransformerEncoder(hub.name))
    (folder / "README.md").write_text("Now with a licence.")
    readme = hub.commit(folder)
    other_weights(folder)
    retrained = hub.commit(folder)
    shutil.rmtree(tmp_path / "hub")
    hf_hub_download(hub.name, "config.json")

    encoder = TransformerEncoder(hub.name)
    store = open_store(encoder)
    assert (store.encoder.settings["revision"], encoder.settings["revision"]) == (first, retrained)
    assert_each_finds_itself(store)
    assert_each_finds_itself(open_store(TransformerEncoder(hub.name, revision=readme)))
    with pytest.raises(ValueError, match=f"revision '{first}', not '{retrained}'"):
        open_store(TransformerEncoder(hub.name, revision=retrained))


def test_a_commit_that_is_gone_is_replaced_by_one_with_its_weights(
    folder, hub, open_store, tmp_path
):
    squashed = hub.commit(folder)
    open_store(TransformerEncoder(hub.name))
    hub.commit(folder)
    del hub.commits[squashed]
    shutil.rmtree(tmp_path / "hub")
    assert_each_finds_itself(open_store(TransformerEncoder(hub.name)))


@pytest.mark.parametrize("kind", ["BertModel", "RobertaModel"])
@pytest.mark.usefixtures("no_shared_models")
def test_a_cached_model_asks_the_hub_nothing(hub, tmp_path, kind):
    tiny_models.save(tmp_path / "model", kind)
    hub.commit(tmp_path / "model")
    # A cache may hold part of a model.
    hf_hub_download(hub.name, "config.json")
    downloaded = TransformerEncoder(hub.name).encode(["who"])
    assert any(path.endswith("model.safetensors") for path in hub.requests)
    hub.requests.clear()
    np.testing.assert_array_equal(TransformerEncoder(hub.name).encode(["who"]), downloaded)
    assert hub.requests == []


class Projected(TransformerEncoder):
    def __init__(self, folder, seed):
        super().__init__(folder)
        self.weights = np.eye(16) + 0.01 * np.random.default_rng(seed).normal(size=(16, 16))

    def encode(self, texts):
        return [tokens @ self.weights for tokens in super().encode(texts)]


def test_a_subclass_is_known_by_its_vectors(folder, open_store):
    open_store(Projected(folder, 0))
    assert_each_finds_itself(open_store(Projected(folder, 0)))
    with pytest.raises(ValueError, match="a Projected whose vectors differ"):
        open_store(Projected(folder, 1))
    with pytest.raises(ValueError, match="preprocessing 'Projected, none', not 'none'"):
        open_store(TransformerEncoder(folder))
    with pytest.raises(ValueError, match="your own encoder"):
        open_store()
    assert len({fingerprint(new_settings(Projected(folder, n), None)) for n in (0, 0, 1)}) == 2


@pytest.mark.parametrize(("prefix", "mask_names"), [("query: ", False), ('a "b", é\n', True)])
def test_a_store_remembers_the_prefix(folder, open_store, prefix, mask_names):
    encoder = TransformerEncoder(folder, prefix=prefix, mask_names=mask_names)
    open_store(encoder)
    np.testing.assert_array_equal(*(e.encode(["is Bo"]) for e in (open_store().encoder, encoder)))
    with pytest.raises(ValueError, match=r"preprocessing .*prefix"):
        open_store(TransformerEncoder(folder, mask_names=mask_names))


@pytest.mark.filterwarnings("error")
def test_the_probe_warns_of_nothing(folder):
    assert new_settings(TransformerEncoder(folder, window=8), None)["probe"]
