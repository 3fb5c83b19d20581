"""Which models get each other's saved replies. None of the providers' models is ever called."""

from functools import partial
from types import SimpleNamespace

import pytest
from langchain.chat_models import init_chat_model
from langchain_anthropic import ChatAnthropic
from langchain_core.language_models import FakeListChatModel
from langchain_core.runnables import ConfigurableField, RunnableLambda
from langchain_openai import ChatOpenAI
from pydantic import create_model

from langchain_icat.evaluation import evaluate
from langchain_icat.evaluation.journal import fingerprint
from tests.evaluation.support import TARGET, named
from tests.stand_ins.scripted import scripted

openai = partial(ChatOpenAI, model="m", api_key="hush")
claude = partial(ChatAnthropic, model="m", api_key="hush")


def adjustable(n):
    model = openai().configurable_fields(seed=ConfigurableField("seed"))
    return model.with_config(configurable={"seed": n})


@pytest.mark.parametrize(
    "make",
    [
        lambda n: claude(output_config={"effort": ["low", "high"][n]}),
        lambda n: claude(default_headers={"anthropic-beta": str(n)}),
        lambda n: openai(temperature=[None, 0][n]),
        lambda n: openai(extra_body={"key": n}),
        lambda n: openai().bind(stop=[str(n)]).with_retry(),
        lambda n: openai().bind(response_format=create_model("A", a=(int, n))),
        lambda n: openai().with_fallbacks([claude().bind(top_k=n)]),
        lambda n: init_chat_model("openai:m", configurable_fields="any", api_key="hush", n=n + 1),
        adjustable,
        lambda n: FakeListChatModel(responses=[str(n)]),
        lambda n: named(model_name=str(n)),
        lambda n: named(script=SimpleNamespace(temperature=n)),
    ],
)
def test_whatever_changes_replies_makes_another_model(make):
    assert fingerprint(make(0)) == fingerprint(make(0)) != fingerprint(make(1))


def test_an_endpoint_from_the_environment_counts(monkeypatch, provider):
    def at(path):
        monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/{path}")
        return fingerprint(openai())

    assert at("a") != at("b")


def test_a_new_key_timeout_or_retry_changes_nothing():
    patient = openai(api_key="new", timeout=99, max_retries=9, default_headers={"X-API-Key": "b"})
    assert fingerprint(patient.with_retry()) == fingerprint(openai()) is not None


@pytest.mark.parametrize("wrap", [RunnableLambda, scripted])
def test_a_model_that_cannot_be_told_from_another_gets_no_saved_reply(wrap, tmp_path):
    def correct(answer):
        model = wrap(lambda _: f"[Final Answer]: {answer}")
        summary = evaluate(TARGET[:1], model, methods=["few-shot"], out=tmp_path)
        return summary["methods"]["few-shot"]["correct"]

    assert correct(2) == 1
    with pytest.warns(UserWarning, match="not reused"):
        assert correct(3) == 0
