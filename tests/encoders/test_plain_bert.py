"""Our own BERT must give what transformers gives, or leave the checkpoint to it."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file
from transformers import AutoModel, AutoTokenizer

from langchain_icat import TransformerEncoder
from langchain_icat.encoders import bert
from langchain_icat.encoders.bert import Bert, bert_tokenizer
from langchain_icat.encoders.checkpoint import find_checkpoint
from langchain_icat.encoders.transformer import DEFAULT_ENCODER
from tests.encoders import tiny_models

TEXTS = ["Why?", "How?", "Who is Émile 東東?", "a [SEP] b", "Who directed Alien, and when?"] * 2


def assert_as_transformers(name, texts):
    encoder = TransformerEncoder(name)
    folder = encoder.loaded_model().checkpoint.folder
    tokenizer = AutoTokenizer.from_pretrained(folder, split_special_tokens=True)
    model = AutoModel.from_pretrained(folder, dtype=torch.float32)
    layers = range(model.config.num_hidden_layers + 1)
    for text, vectors in zip(texts, encoder.encode_layers(texts, layers), strict=True):
        with torch.no_grad():
            output = model(**tokenizer(text, return_tensors="pt"), output_hidden_states=True)
        expected = torch.stack(output.hidden_states, dim=2)[0, 1:-1]
        np.testing.assert_allclose(vectors, expected, atol=1e-4)
    return encoder.loaded_model()


def test_the_default_gives_each_text_of_a_batch_what_transformers_gives():
    assert type(assert_as_transformers(DEFAULT_ENCODER, TEXTS[:5]).network) is Bert


@pytest.fixture(scope="module")
def both_tokenizers():
    checkpoint = find_checkpoint(DEFAULT_ENCODER, None)
    ours = bert_tokenizer(checkpoint)
    return ours, AutoTokenizer.from_pretrained(checkpoint.folder, split_special_tokens=True)


@given(st.lists(st.text() | st.sampled_from(["[SEP]", "[UNK]", "É", " ", "東", "x" * 101, "##"])))
def test_any_text_has_the_tokens_that_transformers_finds(both_tokenizers, parts):
    (ours, theirs), text = both_tokenizers, "".join(parts)
    assert [*ours.before, *ours.ids(text), *ours.after] == theirs(text)["input_ids"]


@pytest.mark.parametrize(
    "options",
    [{"do_lower_case": False}, {"strip_accents": False}, {"tokenize_chinese_chars": False}],
)
@pytest.mark.filterwarnings("ignore:.*cannot read")
def test_the_tokenizers_settings_prevail_over_its_file(folder, options):
    tiny_models.change_json(folder / "tokenizer_config.json", **options)
    assert_as_transformers(folder, TEXTS)
    assert bert_tokenizer(find_checkpoint(str(folder), None))


def test_added_tokens_are_read(tmp_path):
    tokenizer = tiny_models.word_pieces()
    tokenizer.add_tokens(["alien"])
    tiny_models.save(tmp_path, tokenizer=tokenizer)
    assert len(TransformerEncoder(tmp_path).encode(["Alien"])[0]) == 1
    assert_as_transformers(tmp_path, TEXTS)


@pytest.mark.parametrize(
    ("kind", "config", "is_ours"),
    [
        ("BertForMaskedLM", {"layer_norm_eps": 0.1}, True),
        ("BertModel", {"hidden_act": "relu"}, False),
        ("BertModel", {"is_decoder": True}, False),
        ("ElectraModel", {}, False),
    ],
)
def test_variants_give_what_transformers_gives(tmp_path, kind, config, is_ours):
    tiny_models.save(tmp_path, kind, **config)
    assert (type(assert_as_transformers(tmp_path, TEXTS).network) is Bert) == is_ours


def test_weights_under_the_names_of_the_first_bert_are_read(folder):
    [expected] = TransformerEncoder(folder).encode(["Why?"])
    renamed = {
        "bert."
        + name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): value.clone()
        for name, value in load_file(folder / "model.safetensors").items()
    }
    save_file(renamed, folder / "model.safetensors")
    assert type(assert_as_transformers(folder, TEXTS).network) is Bert
    np.testing.assert_array_equal(TransformerEncoder(folder).encode(["Why?"])[0], expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_weights_run_in_float32(tmp_path, dtype):
    tiny_models.save(tmp_path).to(dtype).save_pretrained(tmp_path)
    assert_as_transformers(tmp_path, TEXTS)


def test_it_runs_without_onednn(folder, monkeypatch):
    monkeypatch.setattr(bert, "_has_onednn", lambda: False)
    assert_as_transformers(folder, TEXTS)
