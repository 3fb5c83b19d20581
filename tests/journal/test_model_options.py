from functools import partial

import pytest
from langchain.chat_models import init_chat_model
from langchain_anthropic import ChatAnthropic
from langchain_core.runnables import ConfigurableField
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_openai import ChatOpenAI

from langchain_icat.journal.model_settings import described
from langchain_icat.journal.run_folder import claimed, folder_log
from tests.evaluation.support import SettableModel

# None of these models is ever called.
KEYED = {"api_key": "hush"}
openai = partial(ChatOpenAI, model="m", **KEYED)
claude = partial(ChatAnthropic, model="m", **KEYED)
any_model = partial(init_chat_model, configurable_fields="any", **KEYED)
gemini = partial(ChatGoogleGenerativeAI, model="m", **KEYED)


def adjustable(n):
    model = openai().configurable_fields(seed=ConfigurableField("seed"))
    return model.with_config(configurable={"seed": n})


def resume(folder, model):
    with claimed(folder, {"target": "", **described(model)}):
        folder_log(folder, "requests").add("a", {})


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda n: claude(output_config={"effort": ["low", "high"][n]}), "output_config"),
        (lambda n: gemini(thinking_config={"thinking_budget": n}), "thinking_config"),
        (lambda n: openai(logit_bias={1: n}), "logit_bias"),
        (lambda n: openai().bind(random_seed=n).with_retry(), "random_seed"),
        (lambda n: openai().with_fallbacks([claude().bind(top_k=n)]), "fallbacks"),
        (lambda n: SettableModel(replies=[], output_config={"effort": n}), "output_config"),
        (
            lambda n: any_model("openai:m", n=n + 1),
            "config",
        ),
        (adjustable, "seed"),
    ],
)
def test_whatever_changes_replies_is_refused_by_name(tmp_path, make, name):
    resume(tmp_path, make(0))
    resume(tmp_path, make(0))
    with pytest.raises(ValueError, match=f"{name} was"):
        resume(tmp_path, make(1))
    assert "hush" not in (tmp_path / "settings.json").read_text()


def test_an_endpoint_from_the_environment_counts(tmp_path, monkeypatch, provider):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/a")
    resume(tmp_path, openai())
    monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/b")
    with pytest.raises(ValueError, match="endpoint was"):
        resume(tmp_path, openai())


def test_a_new_key_timeout_or_retry_changes_nothing():
    patient = openai(api_key="new", timeout=99, max_retries=9, default_headers={"a": "b"})
    assert described(patient.with_retry()) == described(openai())
