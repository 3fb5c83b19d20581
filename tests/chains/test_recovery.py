import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.messages import AIMessage

from langchain_icat import create_icat_chain
from langchain_icat.parsing import MissingAnswerError, RefusalError, TruncatedReplyError
from tests.stand_ins.calls import TWO_CALLS
from tests.stand_ins.scripted import QUESTION, REPLY, USAGE, ScriptedModel, ending, scripted

UNFINISHED = REPLY.rpartition("\n")[0]


def final(*answers):
    return [f"[Final Answer]: {answer}" for answer in answers]


@pytest.mark.parametrize("call", TWO_CALLS)
def test_one_follow_up_gets_the_final_line(call, selector):
    model = scripted(UNFINISHED, *final("Tyneside"))
    result = call(create_icat_chain(model, selector), QUESTION)
    assert (result.answer, len(result.steps)) == ("Tyneside", 2)
    assert (result.used_follow_up, result.used_sub_answer) == (True, False)
    assert result.usage["total_tokens"] == 30
    assert model.prompts[1][:-1] == [*model.prompts[0], AIMessage(UNFINISHED)]


@pytest.mark.parametrize("call", TWO_CALLS)
@pytest.mark.parametrize(("follow_up", "requests"), [(True, 2), (False, 1)])
def test_a_sub_answer_is_not_passed_off_as_final(call, selector, follow_up, requests):
    model = scripted(UNFINISHED)
    with pytest.raises(MissingAnswerError) as caught:
        call(create_icat_chain(model, selector, follow_up=follow_up), QUESTION)
    assert caught.value.llm_output.startswith(UNFINISHED)
    assert len(model.prompts) == requests


@pytest.mark.parametrize(
    "after", ["Correction: it should be 12.4%.", "However, only above $50.", "[Final Answer]: 9%"]
)
def test_an_answer_that_later_text_may_change_is_asked_for_again(selector, after):
    model = scripted(f"{UNFINISHED}\n[Final Answer]: 14.1%\n\n{after}", *final("12.4%"))
    result = create_icat_chain(model, selector, sub_answer_fallback=True).invoke(QUESTION)
    assert (result.answer, len(result.steps), result.used_sub_answer) == ("12.4%", 2, False)
    *_, reply, request = model.prompts[1]
    assert reply.text.endswith(after)
    assert "into the answer itself" in request.text


def test_an_unclear_answer_under_another_label_is_asked_for_in_the_same_way(selector):
    model = scripted("**Final Answer:** 42\n\nNote: figures are in millions.")
    with pytest.raises(MissingAnswerError, match="did not mend"):
        create_icat_chain(model, selector).invoke(QUESTION)
    assert "into the answer itself" in model.prompts[1][-1].text


def test_the_last_sub_answer_is_an_opt_in(selector):
    chain = create_icat_chain(scripted(UNFINISHED), selector, sub_answer_fallback=True)
    result = chain.invoke(QUESTION)
    assert (result.answer, result.used_sub_answer) == ("South Shields", True)


def test_an_empty_reply_is_followed_up_without_an_empty_turn(selector):
    model = scripted("", REPLY)
    assert len(create_icat_chain(model, selector).invoke(QUESTION).steps) == 2
    assert [m.type for m in model.prompts[1]] == [m.type for m in model.prompts[0]]
    assert model.prompts[1] != model.prompts[0]


@pytest.mark.parametrize("call", TWO_CALLS)
@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (ending(REPLY[:-4], "length"), TruncatedReplyError),
        (ending(REPLY, "unheard_of"), TruncatedReplyError),
        (ending("", "content_filter"), RefusalError),
        ("I can't help with that.", RefusalError),
    ],
)
def test_a_cut_or_refused_reply_raises_without_a_follow_up(call, selector, reply, error):
    model = scripted(reply)
    with pytest.raises(error):
        call(create_icat_chain(model, selector, sub_answer_fallback=True), QUESTION)
    assert len(model.prompts) == 1


@pytest.mark.parametrize("call", TWO_CALLS)
def test_a_reply_at_the_token_limit_is_cut_though_it_has_no_finish_reason(call, selector):
    class Limited(ScriptedModel):
        max_tokens: int

    def chain(limit):
        return create_icat_chain(Limited(replies=[REPLY], max_tokens=limit), selector)

    assert call(chain(USAGE["output_tokens"] + 1), QUESTION).answer == "South Shields"
    with pytest.raises(TruncatedReplyError):
        call(chain(USAGE["output_tokens"]), QUESTION)


@pytest.mark.parametrize("call", TWO_CALLS)
def test_a_completed_final_line_stands_in_a_cut_reply(call, selector):
    model = scripted(ending(f"{REPLY}\nQuestion: Wh", "length"))
    assert call(create_icat_chain(model, selector), QUESTION).answer == "South Shields"


def test_content_blocks_are_read_without_the_thoughts(selector):
    blocks = [{"type": "thinking", "thinking": final("no")[0]}, {"type": "text", "text": REPLY}]
    assert create_icat_chain(scripted(AIMessage(blocks)), selector).invoke(QUESTION).text == REPLY


@pytest.mark.parametrize("call", TWO_CALLS)
def test_samples_vote_on_normalised_answers_past_an_llm_cache(call, selector):
    model = scripted(*final("7", "1,200", "1200.0", "$1200"), "Hm.")
    model.cache = InMemoryCache()
    chain = create_icat_chain(model, selector, samples=5, follow_up=False)
    result = call(chain, QUESTION, {"max_concurrency": 1})
    assert (result.answer, result.agreement, result.usage["total_tokens"]) == ("1,200", 0.6, 75)
    assert call(chain, QUESTION).answer == "1,200"
    assert len(model.prompts) == 5


def test_a_providers_error_in_one_sample_is_no_lost_vote(selector):
    model = scripted(REPLY, ConnectionError("Down."), REPLY)
    with pytest.raises(ConnectionError):
        create_icat_chain(model, selector, samples=3).invoke(QUESTION)


def test_a_vote_without_any_answer_raises(selector):
    with pytest.raises(MissingAnswerError):
        create_icat_chain(scripted("Hm."), selector, samples=3).invoke(QUESTION)
