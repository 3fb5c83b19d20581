"""The parser as a Runnable after a model, and `ReplyStream` below it."""

import subprocess
import sys

import pytest
from langchain_core.exceptions import OutputParserException
from langchain_core.language_models import BaseChatModel, FakeStreamingListLLM
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult, Generation

from langchain_icat.parsing import (
    DecompositionOutputParser,
    MissingAnswerError,
    RefusalError,
    TruncatedReplyError,
)
from langchain_icat.parsing.output_parser import (
    MAX_REPLY_CHARACTERS,
    ReplyStream,
    parse_reply,
    read_reply,
)
from langchain_icat.records import Decomposition, Step

REPLY = "[Question 1]: How many?\n[Answer 1]: 24\n[Rationale]: 24 - 5 = 19\n[Final Answer]: 19"
STEP = Step(question="How many?", answer="24")
RESULT = Decomposition(steps=[STEP], rationale="24 - 5 = 19", answer="19")


class ScriptedModel(BaseChatModel):
    """Streams three characters at a time, with the finish reason in a chunk of its own."""

    reply: str
    finish_reason: str = "stop"

    @property
    def _llm_type(self):
        return "scripted"

    def _generate(self, messages, stop=None, run_manager=None):
        info = {"finish_reason": self.finish_reason}
        generation = ChatGeneration(message=AIMessage(self.reply), generation_info=info)
        return ChatResult(generations=[generation])

    def _stream(self, messages, stop=None, run_manager=None):
        for start in range(0, len(self.reply), 3):
            yield ChatGenerationChunk(message=AIMessageChunk(self.reply[start : start + 3]))
        info = {"finish_reason": self.finish_reason}
        yield ChatGenerationChunk(message=AIMessageChunk(""), generation_info=info)


@pytest.fixture(params=["invoke", "ainvoke", "stream", "astream"])
def run(request):
    async def last_result(model):
        chain = model | DecompositionOutputParser()
        match request.param:
            case "invoke":
                return chain.invoke("?")
            case "ainvoke":
                return await chain.ainvoke("?")
            case "stream":
                return list(chain.stream("?"))[-1]
            case "astream":
                return [chunk async for chunk in chain.astream("?")][-1]

    return last_result


async def test_every_way_of_running_gives_the_result(run):
    assert await run(ScriptedModel(reply=REPLY)) == RESULT
    assert await run(ScriptedModel(reply=f"{REPLY}\nQ: So", finish_reason="length")) == RESULT
    assert await run(FakeStreamingListLLM(responses=[REPLY])) == RESULT


@pytest.mark.parametrize(
    ("reply", "finish_reason", "error"),
    [
        ("[Question 1]: How many?\n[Answer 1]: 24\n", "stop", MissingAnswerError),
        ("", "stop", MissingAnswerError),
        (REPLY, "length", TruncatedReplyError),
        (REPLY, "content_filter", RefusalError),
    ],
)
async def test_every_way_of_running_raises_alike(run, reply, finish_reason, error):
    with pytest.raises(error) as caught:
        await run(ScriptedModel(reply=reply, finish_reason=finish_reason))
    assert caught.value.llm_output == reply


def test_chunks_are_cumulative_and_only_the_last_has_the_answer():
    assert list((ScriptedModel(reply=f"{REPLY}\n") | DecompositionOutputParser()).stream("?")) == [
        Decomposition(steps=[Step(question="How many?")]),
        Decomposition(steps=[STEP]),
        Decomposition(steps=[STEP], rationale="24 - 5 = 19"),
        RESULT,
    ]


@pytest.mark.parametrize(
    "chunk",
    [
        AIMessageChunk("", additional_kwargs={"refusal": "No."}),
        AIMessageChunk([{"type": "refusal", "refusal": "No.", "index": 0}]),
    ],
)
def test_streamed_refusal(chunk):
    with pytest.raises(RefusalError):
        list(DecompositionOutputParser().transform(iter([chunk, AIMessageChunk("")])))


def test_finish_reason_of_a_completion_model_is_heeded():
    generation = Generation(text=REPLY, generation_info={"finish_reason": "length"})
    with pytest.raises(TruncatedReplyError):
        DecompositionOutputParser().parse_result([generation])


def test_thoughts_are_not_streamed():
    feed = ReplyStream().feed
    assert [feed(chunk) for chunk in ("<thi", "nk>\nHmm.\n", "</think>So", " 19.\n")] == [
        *(None, None, None),
        Decomposition(rationale="So 19."),
    ]


def test_a_late_closing_tag_takes_back_what_was_streamed():
    feed = ReplyStream().feed
    assert feed("Hmm.\n") == Decomposition(rationale="Hmm.")
    assert feed("</think>\n") == Decomposition()


def test_a_long_reply_gets_few_partial_results():
    feed = ReplyStream().feed
    assert 200 < sum(feed("More.\n") is not None for _ in range(5_000)) < 350


def test_a_reply_at_the_size_limit_is_read():
    assert parse_reply(f"</think>{REPLY}".rjust(MAX_REPLY_CHARACTERS)) == RESULT


@pytest.mark.parametrize("read", [read_reply, parse_reply, lambda text: ReplyStream().feed(text)])
def test_a_reply_past_the_size_limit_is_refused(read):
    text = REPLY.rjust(MAX_REPLY_CHARACTERS + 1)
    with pytest.raises(OutputParserException, match="limit of 1,000,000") as caught:
        read(text)
    assert caught.value.llm_output == text


def test_importing_the_parser_loads_no_heavy_package():
    code = "import sys, langchain_icat.parsing.output_parser; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "transformers", "chromadb"} & set(loaded)
