"""Real small models. They are too small to be right, so the tests check all but that."""

import pytest
import torch
from langchain_core.language_models import LLM
from langchain_core.prompts import ChatPromptTemplate
from langchain_huggingface import ChatHuggingFace, HuggingFacePipeline
from tokenizers.processors import TemplateProcessing
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, pipeline

from langchain_icat import FTDExampleSelector, create_icat_chain
from langchain_icat.parsing import TruncatedReplyError
from tests.stand_ins.calls import TWO_CALLS, invoke, stream

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CAPITALS = {"Spain": "Madrid", "Italy": "Rome", "Japan": "Tokyo"}
QUESTION = "What is the capital of France?"


def chain_of(model, selector):
    """The examples alone show the format, since a long prompt is slow."""
    return create_icat_chain(model, selector, prompt=ChatPromptTemplate(["Question: {question}"]))


@pytest.fixture(scope="module")
def capitals():
    return FTDExampleSelector.from_examples(
        {"question": f"What is the capital of {country}?", "answer": city}
        for country, city in CAPITALS.items()
    )


@pytest.fixture(scope="module")
def llm():
    generator = pipeline(
        "text-generation", SMALL, dtype=torch.float32, max_new_tokens=16, do_sample=False
    )
    return HuggingFacePipeline(pipeline=generator, model_id=SMALL)


@pytest.fixture(scope="module")
def chat(llm):
    return ChatHuggingFace(llm=llm, tokenizer=llm.pipeline.tokenizer, model_id=SMALL)


@pytest.mark.parametrize("call", TWO_CALLS)
def test_a_chat_model_answers_without_repeating_the_prompt(call, chat, capitals):
    result = call(chain_of(chat, capitals), QUESTION)
    assert (result.answer, result.text) == ("Paris", "[Final Answer]: Paris")
    assert 0 < result.usage["output_tokens"] < 16 < result.usage["input_tokens"]


@pytest.mark.parametrize("call", [invoke, stream])
def test_a_reply_at_the_token_limit_is_known_to_be_cut(call, chat, capitals):
    chain = chain_of(chat.bind(pipeline_kwargs={"max_new_tokens": 3}), capitals)
    with pytest.raises(TruncatedReplyError, match="max_new_tokens"):
        call(chain, QUESTION)


def test_a_completion_model_that_runs_on_gives_its_first_answer(llm, capitals):
    assert stream(chain_of(llm, capitals), QUESTION).answer == "Paris"


def test_the_pipelines_own_limit_is_known_too(llm, capitals):
    parts = {"model": llm.pipeline.model, "tokenizer": llm.pipeline.tokenizer}
    short = pipeline("text-generation", **parts, max_new_tokens=2, do_sample=False)
    with pytest.raises(TruncatedReplyError):
        chain_of(HuggingFacePipeline(pipeline=short, model_id=SMALL), capitals).invoke(QUESTION)


@pytest.fixture(scope="module")
def tokenizer():
    """As Llama's and Gemma's do, it adds a start token and its template writes one."""
    tokenizer = AutoTokenizer.from_pretrained(SMALL)
    tokenizer.bos_token = "<repo_name>"
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing(
        single="<repo_name> $A", special_tokens=[("<repo_name>", tokenizer.bos_token_id)]
    )
    tokenizer.chat_template = "{{ bos_token }}" + tokenizer.chat_template
    return tokenizer


@pytest.mark.parametrize("call", [invoke, stream])
@pytest.mark.parametrize("is_chat", [True, False])
def test_a_prompt_has_one_start_token(call, is_chat, llm, tokenizer, capitals, monkeypatch):
    monkeypatch.setattr(llm.pipeline, "tokenizer", tokenizer)
    read = []

    def generate(input_ids, streamer=None, **_):
        read.extend(input_ids[0].tolist())
        reply = tokenizer("[Final Answer]: Paris", add_special_tokens=False, return_tensors="pt")
        if streamer:
            streamer.put(input_ids)
            streamer.put(reply.input_ids)
            streamer.end()
        return torch.cat([input_ids, reply.input_ids], dim=1)

    monkeypatch.setattr(llm.pipeline.model, "generate", generate)
    model = ChatHuggingFace(llm=llm, tokenizer=tokenizer, model_id=SMALL) if is_chat else llm
    assert call(chain_of(model, capitals), QUESTION).answer == "Paris"
    assert (read[0], read.count(tokenizer.bos_token_id)) == (tokenizer.bos_token_id, 1)


class FlanT5(LLM):
    """transformers 5 has no pipeline for encoder-decoder models."""

    @property
    def _llm_type(self):
        return "flan-t5"

    def _call(self, prompt, stop=None, run_manager=None, **kwargs):
        name = "google/flan-t5-small"
        tokenizer = AutoTokenizer.from_pretrained(name)
        output = AutoModelForSeq2SeqLM.from_pretrained(name).generate(
            **tokenizer(prompt, return_tensors="pt"), max_new_tokens=20
        )
        return tokenizer.decode(output[0], skip_special_tokens=True)


def test_flan_t5(capitals):
    result = chain_of(FlanT5(), capitals).invoke(QUESTION)
    assert result.answer
    assert result.answer in result.text
