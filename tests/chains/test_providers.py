"""Real client classes against a loopback server that follows each provider's wire format."""

import json

import anthropic
import openai
import pytest
from langchain.chat_models import init_chat_model
from langchain_core.output_parsers import JsonOutputParser, StrOutputParser
from langchain_core.runnables import ConfigurableField
from langchain_openai import OpenAI

from langchain_icat import create_icat_chain
from langchain_icat.parsing import RefusalError, TruncatedReplyError
from tests.chains.answer_types import Ticket
from tests.stand_ins.calls import CALLS, TWO_CALLS
from tests.stand_ins.clients import CLIENTS
from tests.stand_ins.provider_server import HANG
from tests.stand_ins.scripted import QUESTION, REPLY, USAGE, scripted

two_calls = pytest.mark.parametrize("call", TWO_CALLS)


@two_calls
@pytest.mark.parametrize("name", CLIENTS)
def test_answer_and_usage(name, call, provider, selector):
    result = call(create_icat_chain(CLIENTS[name](provider), selector), QUESTION)
    assert (result.answer, result.text) == ("South Shields", REPLY)
    assert {key: result.usage[key] for key in USAGE} == USAGE
    [request] = provider.requests
    assert QUESTION in json.dumps(request)


@two_calls
@pytest.mark.parametrize("name", CLIENTS)
def test_a_cut_reply_names_the_remedy(name, call, provider, selector):
    provider.replies = [(REPLY[:-4], "cut")]
    with pytest.raises(TruncatedReplyError, match=r"max_tokens|max_output_tokens|num_predict"):
        call(create_icat_chain(CLIENTS[name](provider), selector), QUESTION)


@two_calls
@pytest.mark.parametrize("name", ["openai", "responses", "anthropic", "gemini"])
def test_a_blocked_reply_is_a_refusal(name, call, provider, selector):
    provider.replies = [("", "refused")]
    with pytest.raises(RefusalError):
        call(create_icat_chain(CLIENTS[name](provider), selector), QUESTION)


@pytest.mark.parametrize("call", CALLS)
def test_commentary_is_no_part_of_the_reply(call, provider, selector):
    phases = {"commentary": "I will add.\n[Final Answer]: 4", "final_answer": "4"}
    marked = {"commentary": "[Question 1]: Is it 5?\n[Final Answer]: 5\n", "final_answer": REPLY}
    provider.replies = [(marked, "normal"), (phases, "normal")]
    chain = create_icat_chain(CLIENTS["responses"](provider), selector)
    result = call(chain, QUESTION)
    assert (result.answer, result.text, len(provider.requests)) == ("South Shields", REPLY, 1)
    assert (call(chain, "2 + 2?").answer, len(provider.requests)) == ("4", 2)


def test_no_chunk_of_a_stream_shows_commentary(provider, selector):
    phases = {"commentary": "[Question 1]: Is it 5?\n[Answer 1]: No\n", "final_answer": REPLY}
    provider.replies = [(phases, "normal")]
    chunks = list(create_icat_chain(CLIENTS["responses"](provider), selector).stream(QUESTION))
    assert len(chunks) > 1
    assert all(REPLY.startswith(chunk.text) for chunk in chunks)
    assert {chunk.steps[0].question for chunk in chunks} == {"Who directed Alien?"}


@pytest.mark.parametrize("name", CLIENTS)
def test_the_papers_settings_are_an_opt_in_that_each_provider_takes(name, provider, selector):
    model = CLIENTS[name](provider)
    for opted_in in (True, False):
        create_icat_chain(model, selector, paper_sampling=opted_in).invoke(QUESTION)
    paper, plain = map(json.dumps, provider.requests)
    assert '"temperature": 0.3' in paper
    assert '": 900' in paper
    assert ("enalty" in paper) == (name in ("openai", "gemini"))
    assert not any(text in plain for text in ('": 0.3', '": 900', "enalty"))


THINKING = {"thinking": {"type": "enabled", "budget_tokens": 2000}, "max_tokens": 4000}


@pytest.mark.parametrize(
    ("name", "options", "taken"),
    [
        ("openai:gpt-4o-mini", {}, "temperature penalties limit"),
        ("openai:gpt-5-mini", {}, "limit"),
        ("openai:o3-mini", {}, "limit"),
        ("openai:openai/gpt-5", {}, "limit"),
        ("openai:gpt-5.2", {"reasoning_effort": "none"}, "temperature limit"),
        ("openai:gpt-5-chat-latest", {}, "temperature penalties limit"),
        ("openai:gemini-2.5-flash", {}, "temperature limit"),
        ("google_genai:gemini-2.0-flash", {}, "temperature penalties limit"),
        ("google_genai:gemini-2.5-flash-lite", {}, "temperature limit"),
        ("anthropic:claude-haiku-4-5", {}, "temperature limit"),
        ("anthropic:claude-opus-4-7", {}, "limit"),
        ("anthropic:claude-haiku-4-5", THINKING, ""),
    ],
)
def test_a_model_is_sent_only_the_papers_settings_that_it_takes(
    name, options, taken, provider, selector, hosted_stand_ins
):
    model = init_chat_model(name, base_url=provider.url, api_key="k", **options)
    create_icat_chain(model, selector, paper_sampling=True).invoke(QUESTION)
    sent = json.dumps(provider.requests)
    marks = {"temperature": '"temperature": 0.3', "penalties": "enalty", "limit": '": 900'}
    assert [setting for setting, mark in marks.items() if mark in sent] == taken.split()


@pytest.mark.parametrize("name", CLIENTS)
def test_with_structured_output_is_refused_before_any_request(name, provider, selector):
    plain = CLIENTS[name](provider)
    ways = [{}, {"include_raw": True}, {"method": "function_calling"}]
    wrapped = [plain.with_structured_output(Ticket, **options) for options in ways]
    for model in (*wrapped, wrapped[0].with_retry(), plain.with_fallbacks(wrapped[:1])):
        with pytest.raises(TypeError, match="response_format="):
            create_icat_chain(model, selector)
    assert provider.requests == []


def test_any_other_model_that_returns_data_is_refused_at_its_reply(selector):
    with pytest.raises(TypeError, match="response_format="):
        create_icat_chain(scripted("{}") | JsonOutputParser(), selector).invoke(QUESTION)


def test_a_model_piped_into_text_is_still_a_model(selector):
    chain = create_icat_chain(scripted() | StrOutputParser(), selector)
    assert chain.invoke(QUESTION).answer == "South Shields"


@two_calls
def test_a_completion_model(call, provider, selector):
    model = OpenAI(model="m", base_url=provider.url, api_key="k", max_retries=0)
    provider.replies = [REPLY, (REPLY[:-4], "cut")]
    chain = create_icat_chain(model, selector)
    assert call(chain, QUESTION).answer == "South Shields"
    assert "Human:" not in json.dumps(provider.requests[0])
    with pytest.raises(TruncatedReplyError):
        call(chain, QUESTION)


@two_calls
@pytest.mark.parametrize(
    ("name", "failure", "error"),
    [
        ("openai", 429, openai.RateLimitError),
        ("openai", 500, openai.InternalServerError),
        ("anthropic", 429, anthropic.RateLimitError),
    ],
)
def test_a_failure_is_the_providers_own_error(name, failure, error, call, provider, selector):
    provider.replies = [failure]
    with pytest.raises(error):
        call(create_icat_chain(CLIENTS[name](provider), selector), QUESTION)
    assert len(provider.requests) == 1


def test_a_timeout_costs_a_batch_only_that_result(provider, selector):
    provider.replies = [lambda request: HANG if "Slow?" in json.dumps(request) else REPLY]
    chain = create_icat_chain(provider.chat_openai(timeout=1), selector)
    slow, quick = chain.batch(["Slow?", QUESTION], return_exceptions=True)
    assert isinstance(slow, openai.APITimeoutError)
    assert quick.answer == "South Shields"


@pytest.mark.parametrize("call", CALLS)
def test_with_retry(call, provider, selector):
    provider.replies = [500, REPLY]
    model = provider.chat_openai().with_retry(wait_exponential_jitter=False)
    assert call(create_icat_chain(model, selector), QUESTION).answer == "South Shields"
    assert len(provider.requests) == 2


@two_calls
def test_with_fallbacks(call, provider, selector):
    provider.replies = [500, REPLY]
    model = provider.chat_openai().with_fallbacks([CLIENTS["anthropic"](provider)])
    assert call(create_icat_chain(model, selector), QUESTION).answer == "South Shields"
    assert "system" in provider.requests[1]


@two_calls
def test_configurable_alternatives(call, selector):
    model = scripted().configurable_alternatives(
        ConfigurableField("model"), other=scripted("[Final Answer]: other")
    )
    chain = create_icat_chain(model, selector)
    assert call(chain, QUESTION).answer == "South Shields"
    assert call(chain, QUESTION, {"configurable": {"model": "other"}}).answer == "other"


@two_calls
def test_a_model_named_at_each_call(call, provider, selector):
    model = init_chat_model(base_url=provider.url, api_key="k")
    config = {"configurable": {"model": "openai:named"}}
    assert call(create_icat_chain(model, selector), QUESTION, config).answer == "South Shields"
    assert provider.requests[0]["model"] == "named"


@pytest.mark.filterwarnings("ignore:.*(sunset|deprecated)")
def test_a_model_from_langchain_community(provider, selector):
    from langchain_community.llms import VLLMOpenAI

    model = VLLMOpenAI(model="m", base_url=provider.url, api_key="k")
    result = create_icat_chain(model, selector).invoke(QUESTION)
    assert (result.answer, result.usage) == ("South Shields", USAGE)
