"""With no encoder named, a pool gets one that reads it. The sentences are model-written."""

import chromadb
import pytest

from langchain_icat import (
    ChromaExampleStore,
    FTDExampleSelector,
    KNNExampleSelector,
    RandomExampleSelector,
    TransformerEncoder,
    TunedExampleSelector,
)
from langchain_icat.encoders import language
from langchain_icat.encoders.transformer import DEFAULT_ENCODER, MULTILINGUAL_ENCODER
from langchain_icat.store.collection import Collection
from langchain_icat.store.settings import new_settings

TOPICS = {"card": "I lost my card", "rain": "Will it rain", "song": "Play a song"}
DAYS = ["today", "on Monday", "in Paris", "at noon", "again", "by the sea", "for Kim", "at work"]
ENGLISH = [{"question": f"{t} {day}", "answer": a} for a, t in TOPICS.items() for day in DAYS]
RUSSIAN = [
    {"question": "Я забыл свой пароль", "answer": "password"},
    {"question": "Разбуди меня в семь утра", "answer": "alarm"},
    {"question": "Закажи столик в ресторане", "answer": "table"},
]


def assert_reads_both(selector):
    # The English model cannot match a text with its translation.
    asked = {"I forgot my password": "password", "Сегодня будет дождь?": "rain"}
    for question, answer in asked.items():
        [(example, distance)] = selector.select_with_scores(question, k=1)
        assert example["answer"] == answer
        assert distance < 0.3 or isinstance(selector, FTDExampleSelector)


@pytest.mark.parametrize(
    "text",
    [
        "Ich habe meine Karte verloren",
        "ICH HABE MEINE KARTE VERLOREN",
        "¿Cómo puedo cambiar mi contraseña?",
        "Je n'arrive pas à ouvrir mon compte",
        "Ik ben mijn wachtwoord vergeten",
        "Saya lupa kata sandi akun saya",
        "Bugün yağmur yağacak mı?",
        "मेरा कार्ड खो गया",
        "播放 Taylor Swift 的歌",
        "Ошибка в user_id",
    ],
)
def test_other_languages_are_told(text):
    assert language.needs_multilingual([text])


@pytest.mark.parametrize(
    "text",
    [
        "ok",
        "thx bro",
        "12 + 7",
        "Müller",
        "Who is older, Nicolae Păiș or Tomás Martínez?",
        "select avg(qty) from ordr_itm where sku = 'ab'",
        "chmod -R ugo+rwx /srv && xargs grep foo",
        "sudo apt install nginx",
        "ibuprofen acetaminophen warfarin",
        "Is sin θ less than π?",
        "Which city on the Yangtze has the short name 渝?",
    ],
)
def test_code_names_and_short_texts_stay_english(text):
    assert not language.needs_multilingual([text])


def test_a_stray_foreign_example_changes_nothing():
    with pytest.warns(UserWarning, match="cannot read"):
        selector = KNNExampleSelector.from_examples([*ENGLISH, {"question": "密码错误"}])
    assert selector.store.encoder.name == DEFAULT_ENCODER


@pytest.mark.parametrize("kind", [TunedExampleSelector, FTDExampleSelector])
def test_a_pool_in_memory_changes_encoder_when_it_becomes_mixed(kind):
    selector = kind.from_examples(ENGLISH)
    [early] = selector.encode_questions(["I forgot my password"])
    for example in RUSSIAN:
        selector.add_example(example)
    assert_reads_both(selector)
    fresh = kind.from_examples(ENGLISH + RUSSIAN).select_with_scores(early.text, k=1)
    assert selector.select_with_scores(early, k=1)[0][1] == pytest.approx(fresh[0][1], abs=0.02)


def test_the_random_selector_needs_no_model_until_another_shares_its_pool(monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(language, "_vocabulary")
        store = RandomExampleSelector.from_examples(ENGLISH + RUSSIAN).store
    assert_reads_both(KNNExampleSelector(store))


def test_a_store_that_starts_empty_records_the_choice_for_all_who_have_it_open(tmp_path):
    writer, reader, other_writer = (ChromaExampleStore(tmp_path) for _ in range(3))
    named = ChromaExampleStore(tmp_path, encoder=TransformerEncoder())
    writer.add_examples(RUSSIAN)
    other_writer.add_examples(ENGLISH)
    assert_reads_both(TunedExampleSelector(reader, shortlist=2))
    assert ChromaExampleStore(tmp_path).encoder.name == MULTILINGUAL_ENCODER
    with pytest.raises(ValueError, match="was built with encoder"):
        named.add_examples(ENGLISH)


def test_a_tuned_store_that_becomes_mixed_is_encoded_and_tuned_again(tmp_path):
    store = ChromaExampleStore(tmp_path)
    store.add_examples(ENGLISH)
    TunedExampleSelector(store).tune()
    warm = TunedExampleSelector(ChromaExampleStore(tmp_path))
    before = warm.select_with_scores("a song")
    store.add_examples(RUSSIAN)
    assert warm.select_with_scores("a song") == before
    warm.store.refresh()
    for selector in (warm, TunedExampleSelector(ChromaExampleStore(tmp_path), shortlist=2)):
        assert_reads_both(selector)
        assert selector.report.examples == len(ENGLISH + RUSSIAN)


def test_a_change_that_is_cut_short_leaves_a_right_store_and_can_be_repeated(tmp_path, monkeypatch):
    store, encode_again = ChromaExampleStore(tmp_path), Collection.encode_again
    store.add_examples(ENGLISH)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Collection, "encode_again", lambda self: (encode_again(self), 1 / 0))
        store.add_examples(RUSSIAN)
    nearest = KNNExampleSelector(ChromaExampleStore(tmp_path), k=1).select_with_scores(ENGLISH[3])
    assert nearest == [(ENGLISH[3], pytest.approx(0, abs=1e-3))]
    store.add_examples(RUSSIAN)
    assert_reads_both(KNNExampleSelector(store))


def test_an_encoder_that_was_named_or_recorded_by_an_earlier_version_stays(tmp_path):
    client = chromadb.EphemeralClient()
    client.create_collection("earlier", metadata=new_settings(TransformerEncoder(), None))
    ChromaExampleStore(tmp_path, encoder=TransformerEncoder())
    for place in ({"path": tmp_path}, {"client": client, "collection_name": "earlier"}):
        ChromaExampleStore(**place).add_examples(RUSSIAN)
        assert ChromaExampleStore(**place).encoder.name == DEFAULT_ENCODER
    client.delete_collection("earlier")
