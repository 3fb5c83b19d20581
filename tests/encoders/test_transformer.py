import numpy as np
import pytest
import torch

from langchain_icat import ChromaExampleStore, FTDExampleSelector, TransformerEncoder
from langchain_icat.encoders import bert
from langchain_icat.encoders.transformer import layered_vectors

TEXTS = ["Why?", "Who directed Alien, and where was that director born?", "What is 3 + 4?"]


def test_a_layer_can_be_chosen(encoder):
    [last], [sixth], [second] = (TransformerEncoder(layer=n).encode(["Why?"]) for n in (-1, 6, 2))
    np.testing.assert_allclose(sixth, last)
    assert not np.allclose(second, last)
    with pytest.raises(ValueError, match="layer=7"):
        TransformerEncoder(layer=7).encode(["Why?"])


@pytest.mark.parametrize(("layer", "expected"), [(-1, [2, 4, 6]), (3, [1, 2, 3]), (0, [0])])
def test_layers_lie_at_thirds_and_end_in_the_encoders_own(layer, expected):
    layered = layered_vectors(TransformerEncoder(layer=layer), TEXTS)
    each = [TransformerEncoder(layer=n).encode(TEXTS) for n in expected]
    for vectors, *layers in zip(layered, *each, strict=True):
        np.testing.assert_array_equal(vectors, np.stack(layers, axis=1))


def test_a_subclass_with_its_own_encode_gives_one_layer(encoder):
    class Doubled(TransformerEncoder):
        def encode(self, texts):
            return [2 * vectors for vectors in super().encode(texts)]

    [vectors] = layered_vectors(Doubled(), ["Why?"])
    np.testing.assert_array_equal(vectors, 2 * encoder.encode(["Why?"])[0][:, None])


@pytest.mark.skipif(not torch.cpu.get_capabilities().get("avx2"), reason="needs x86 with AVX2")
def test_a_processor_that_has_the_instructions_gets_onednn():
    assert bert._has_onednn()


def test_names_can_be_masked(encoder):
    [masked] = TransformerEncoder(mask_names=True).encode(["Did Émile Zola see Paris? Who did?"])
    np.testing.assert_allclose(masked, encoder.encode(["Did X see X? Who did?"])[0], atol=1e-5)


def test_a_store_remembers_that_names_are_masked(tmp_path):
    pool = [{"question": "Who directed Alien?"}, {"question": "When did Jaws come out?"}]
    ChromaExampleStore(tmp_path, encoder=TransformerEncoder(mask_names=True)).add_examples(pool)
    selector = FTDExampleSelector(ChromaExampleStore(tmp_path), k=1)
    nearest = selector.select_with_scores("Who directed Jaws?")
    assert nearest == [(pool[0], pytest.approx(0, abs=0.02))]
    with pytest.raises(ValueError, match="preprocessing 'mask_names', not 'none'"):
        ChromaExampleStore(tmp_path, encoder=TransformerEncoder())


@pytest.mark.parametrize(("prefix", "kept"), [("", "a b c d w x y z"), ("q: ", "a b c x y z")])
def test_text_past_the_window_is_read_at_both_ends(prefix, kept):
    encoder = TransformerEncoder(window=10, prefix=prefix)
    with pytest.warns(UserWarning, match="by 10 tokens, from its beginning and its end"):
        [long] = encoder.encode([" ".join("abcdefghijklmnopqrstuvwxyz")])
    np.testing.assert_allclose(long, encoder.encode([kept])[0])


@pytest.mark.parametrize("text", ["", " ", "🙂🙂", "東京はどこですか", "a\ud800b", "[SEP]", "\x00"])
def test_any_text_has_a_token(encoder, text):
    [vectors] = encoder.encode([text])
    assert len(vectors) >= 1
    assert np.isfinite(vectors).all()


@pytest.mark.parametrize("text", ["Put this into English: 密码错误", "ลืมรหัสผ่านต้องทำอย่างไร"])
def test_text_that_the_model_cannot_read_names_one_that_can(text):
    with pytest.warns(UserWarning, match=r"cannot read.*paraphrase-multilingual-MiniLM"):
        TransformerEncoder().encode([text])


@pytest.mark.filterwarnings("error")
def test_signs_and_stray_words_get_no_warning(encoder):
    stray = "Which city on the Yangtze has the short name 渝, and since when?"
    assert len(encoder.encode(["Thanks 🙂", "❤️", "Où est Zürich ?", "x" * 200, stray])) == 5


def test_a_folder_that_is_no_model_is_named(tmp_path):
    with pytest.raises(OSError, match="Cannot load the encoder"):
        TransformerEncoder(tmp_path / "a" / "b").encode(["Why?"])


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_missing_gpu_is_named():
    with pytest.raises(ValueError, match="finds no GPU"):
        TransformerEncoder(device="cuda").encode(["Why?"])


def test_an_own_encoder_needs_one_method():
    class Letters:
        def encode(self, texts):
            return [[[ord(letter), 1.0] for letter in text] for text in texts]

    examples = [{"question": "abc"}, {"question": "xyz"}]
    selector = FTDExampleSelector.from_examples(examples, k=1, encoder=Letters())
    assert selector.select_with_scores("wxy") == [({"question": "xyz"}, pytest.approx(1, abs=1e-3))]


def test_sentence_vectors_are_refused():
    class Sentences:
        def encode(self, texts):
            return np.ones((len(texts), 4))

    with pytest.raises(ValueError, match=r"\(tokens, dimensions\)"):
        FTDExampleSelector.from_examples([{"question": "a"}], encoder=Sentences())
