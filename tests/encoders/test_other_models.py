"""Any checkpoint works, or is refused by name."""

import json

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from langchain_icat import TransformerEncoder
from tests.encoders import tiny_models

T5 = {"d_kv": 8, "d_ff": 24, "num_layers": 3, "decoder_start_token_id": 0}


@pytest.mark.parametrize(
    ("kind", "config", "tokenizer", "frame"),
    [
        ("T5EncoderModel", T5, transformers.ByT5Tokenizer, slice(0, -1)),
        ("T5ForConditionalGeneration", T5, transformers.ByT5Tokenizer, slice(0, -1)),
        ("BartModel", {"decoder_layers": 1, "decoder_attention_heads": 2}, None, slice(1, -1)),
        ("MPNetModel", {}, None, slice(1, -1)),
        ("BertModel", {}, transformers.PerceiverTokenizer, slice(1, -1)),
    ],
)
def test_a_batch_gives_what_the_model_gives_each_text(tmp_path, kind, config, tokenizer, frame):
    tokenizer = (tokenizer or tiny_models.word_pieces)()
    model = tiny_models.save(tmp_path, kind, tokenizer=tokenizer, **config)
    model = model.get_encoder() if model.config.is_encoder_decoder else model
    texts = ["Why?", "Who made Alien?"]
    for text, vectors in zip(texts, TransformerEncoder(tmp_path).encode(texts), strict=True):
        with torch.no_grad():
            alone = model(input_ids=torch.tensor([tokenizer(text)["input_ids"]]))[0][0]
        np.testing.assert_allclose(vectors, alone[frame], atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "window"), [("RobertaModel", 38), ("MPNetModel", 38), ("DistilBertModel", 40)]
)
def test_a_model_that_states_no_length_reads_all_that_it_can(tmp_path, kind, window):
    tiny_models.save(tmp_path, kind)
    with pytest.warns(UserWarning, match=f"by {window} tokens"):
        [vectors] = TransformerEncoder(tmp_path).encode(["a " * 100])
    assert len(vectors) == window - 2


def test_weights_in_torchs_own_format_load(folder):
    [expected] = TransformerEncoder(folder).encode(["Why?"])
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    np.testing.assert_allclose(TransformerEncoder(folder).encode(["Why?"])[0], expected, atol=1e-4)


@pytest.mark.parametrize("kind", ["BertModel", "RobertaModel"])
@pytest.mark.parametrize("lost", ["position_embeddings", "layer.2.output.dense.bias"])
def test_missing_weights_are_refused(tmp_path, kind, lost):
    weights = tiny_models.save(tmp_path, kind).state_dict()
    save_file({k: v for k, v in weights.items() if lost not in k}, tmp_path / "model.safetensors")
    with pytest.raises(ValueError, match=f"lacks 1 of the weights.*{lost}"):
        TransformerEncoder(tmp_path).encode(["Why?"])


OWN_CODE = {"auto_map": {"AutoModel": "modeling_own.OwnModel"}}


@pytest.mark.parametrize(
    ("kind", "file", "setting"),
    [
        ("BertModel", "config.json", OWN_CODE),
        ("Qwen2Model", "config.json", OWN_CODE),
        ("BertModel", "tokenizer_config.json", {"auto_map": {"AutoTokenizer": ["own.Own", None]}}),
        ("BertModel", "config.json", {"position_embedding_type": "relative_key"}),
        ("XLMRobertaModel", "config.json", {"position_embedding_type": "relative_key_query"}),
        ("ElectraModel", "config.json", {"position_embedding_type": "alibi"}),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(tmp_path, kind, file, setting):
    tiny_models.save(tmp_path, kind, num_key_value_heads=2)
    tiny_models.change_json(tmp_path / file, **setting)
    with pytest.raises(ValueError, match=f"{tmp_path}.*{next(iter(setting))}"):
        TransformerEncoder(tmp_path).encode(["Why?"])


def test_positions_that_the_model_does_run_are_not_refused(tmp_path):
    tiny_models.save(tmp_path, "EsmModel", position_embedding_type="rotary", pad_token_id=1)
    assert TransformerEncoder(tmp_path).encode(["who"])[0].shape == (1, 16)


@pytest.mark.parametrize("kind", ["BertModel", "BertForMaskedLM", "RobertaForMaskedLM"])
def test_weights_that_a_layer_would_leave_out_are_refused(tmp_path, kind):
    tiny_models.save(tmp_path, kind)
    weights = {k: v.clone() for k, v in load_file(tmp_path / "model.safetensors").items()}
    [query] = (name for name in weights if name.endswith("1.attention.self.query.weight"))
    weights[query.replace("query", "query_norm")] = torch.ones(16)
    save_file(weights, tmp_path / "model.safetensors")
    with pytest.raises(ValueError, match=r"leave out.*query_norm"):
        TransformerEncoder(tmp_path).encode(["Why?"])


def test_an_adapter_that_is_not_merged_is_refused(folder):
    (folder / "adapter_config.json").write_text("{}")
    with pytest.raises(ValueError, match="adapter"):
        TransformerEncoder(folder).encode(["Why?"])


def test_a_missing_pooler_is_no_loss(tmp_path):
    tiny_models.save(tmp_path, "RobertaForMaskedLM")
    assert TransformerEncoder(tmp_path).encode(["who"])[0].shape == (1, 16)


@pytest.mark.parametrize("pattern", ["tokenizer*", "model.safetensors", "config.json", "*"])
@pytest.mark.parametrize("is_deleted", [True, False])
def test_lost_or_cut_files_are_refused_by_name(folder, pattern, is_deleted):
    for path in folder.glob(pattern):
        path.unlink() if is_deleted else path.write_bytes(path.read_bytes()[:99])
    with pytest.raises((OSError, ValueError), match=str(folder)):
        TransformerEncoder(folder).encode(["Why?"])


def test_a_model_of_images_is_refused(tmp_path):
    tiny_models.save(tmp_path, "ViTModel")
    with pytest.raises(ValueError, match="ViTModel, which does not read text"):
        TransformerEncoder(tmp_path).encode(["Why?"])


def test_the_models_own_max_seq_length_can_be_honoured(folder):
    assert TransformerEncoder(folder, window="max_seq_length").settings["window"] == 40
    (folder / "sentence_bert_config.json").write_text(json.dumps({"max_seq_length": 12}))
    assert TransformerEncoder(folder).settings["window"] == 40
    with pytest.warns(UserWarning, match="by 12 tokens"):
        [vectors] = TransformerEncoder(folder, window="max_seq_length").encode(["a " * 20])
    assert len(vectors) == 10


def test_a_prefix_is_read_and_left_out(folder):
    prefixed, empty = TransformerEncoder(folder, prefix="query: ").encode(["who is it", ""])
    [whole] = TransformerEncoder(folder).encode(["query: who is it"])
    np.testing.assert_allclose(prefixed, whole[2:], atol=1e-4)
    assert len(empty) == 4
    with pytest.raises(ValueError, match="leaves no room"):
        TransformerEncoder(folder, prefix="a " * 35).encode(["who"])
