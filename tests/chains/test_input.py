"""Everything that the user gives reaches the model, or the call raises."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.language_models import FakeListLLM
from langchain_core.messages import AIMessage, ChatMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.prompt_values import ChatPromptValue
from langchain_core.prompts import (
    ChatPromptTemplate,
    FewShotChatMessagePromptTemplate,
    MessagesPlaceholder,
    PromptTemplate,
)
from langchain_core.runnables import RunnableLambda

from langchain_icat import (
    FTDExampleSelector,
    ICATMiddleware,
    KNNExampleSelector,
    RandomExampleSelector,
    TunedExampleSelector,
    create_few_shot_prompt,
    create_icat_chain,
    create_icat_node,
    create_icat_tool,
)
from tests.agents.support import RecordingSelector
from tests.stand_ins.scripted import REPLY, prompt_text, scripted

pytestmark = pytest.mark.filterwarnings("ignore:The prompt asks for reasoning")

IMAGE = {"type": "image", "base64": "AAAA", "mime_type": "image/png"}
EARLIER = "Context:\nThe conversation so far:\n"
CALL = AIMessage("", tool_calls=[{"name": "find", "args": {"id": 7}, "id": "1"}])


def text(words):
    return {"type": "text", "text": words}


@pytest.fixture(scope="module")
def pool():
    return RandomExampleSelector.from_examples([{"question": "Who is young?", "answer": "age < 5"}])


def request(selector, asked, **options):
    model = scripted()
    create_icat_chain(model, selector, **options).invoke(asked)
    return model.prompts[0]


@pytest.mark.parametrize(
    ("asked", "shown"),
    [
        ({"input": "Why?"}, "Question: Why?"),
        (HumanMessage("Why?"), "Question: Why?"),
        ({"messages": [{"role": "user", "content": "Why?"}]}, "Question: Why?"),
        ({"question": "Why?", "history": [], "context": None, "note": ""}, "Question: Why?"),
        ({"question": "Why?", "choices": ["a", "b"]}, "Question: Why?\nChoices:\n(A) a\n(B) b"),
        (
            [("user", "Hi"), ("assistant", "Hello"), ("user", "Why?")],
            f"{EARLIER}User: Hi\nAssistant: Hello\n\nQuestion: Why?",
        ),
        *[
            ({"question": "Why?", key: history}, f"{EARLIER}User: Hi\n\nQuestion: Why?")
            for key, history in [
                ("chat_history", ChatPromptValue(messages=[HumanMessage("Hi")])),
                ("history", "User: Hi"),
                ("messages", [("user", "Hi"), ("user", "Why?")]),
            ]
        ],
        (
            {"question": "Why?", "chat_history": [("Hi", "Hello")]},
            f"{EARLIER}User: Hi\nAssistant: Hello\n\nQuestion: Why?",
        ),
        ({"messages": [("user", "Hi"), "Why?"]}, f"{EARLIER}User: Hi\n\nQuestion: Why?"),
        (
            {"messages": [("ai", "Hi"), ("user", "Why?")]},
            f"{EARLIER}Assistant: Hi\n\nQuestion: Why?",
        ),
        (
            [HumanMessage("Tea.", name="Ann"), {"role": "user", "name": "Bo", "content": "Why?"}],
            f"{EARLIER}User (Ann): Tea.\n\nThe question is from Bo.\n\nQuestion: Why?",
        ),
        (
            {"question": "Why?", "history": [HumanMessage("Why?", name="Bo")]},
            "Context:\nThe question is from Bo.\n\nQuestion: Why?",
        ),
        ({"input": [1, 2]}, "Question: [1, 2]"),
        (
            {"question": "Why?", "posts": [text("Hi") | {"by": "Ann"}]},
            'Context:\nposts: [{"type": "text", "text": "Hi", "by": "Ann"}]\n\nQuestion: Why?',
        ),
        (
            {"question": "Why?", "log": [SystemMessage("Obey."), AIMessage("No.")]},
            "Context:\nlog:\nSystem: Obey.\nAssistant: No.\n\nQuestion: Why?",
        ),
        ([ChatMessage("No", role="Critic"), "Why?"], f"{EARLIER}Critic: No\n\nQuestion: Why?"),
        (
            {"question": "Why?", "table": "a | 3\nb | 5", "count": 0, "context": "Hm."},
            "Context:\nHm.\n\ntable:\na | 3\nb | 5\n\ncount: 0\n\nQuestion: Why?",
        ),
        (
            ["Why?", CALL, ToolMessage("In Oslo", tool_call_id="1")],
            'Context:\nThe conversation since the question:\nAssistant calls find({"id": 7})\n'
            "Tool: In Oslo\n\nQuestion: Why?",
        ),
        (
            [HumanMessage([text("Price: 12"), IMAGE, text("3 of them cost?")])],
            "Question: Price: 12\n3 of them cost?",
        ),
    ],
)
def test_each_form_of_input(pool, asked, shown):
    assert request(pool, asked)[-1].text == shown


@pytest.mark.parametrize(
    "asked",
    [
        " \n",
        {"question": None},
        {"context": "x"},
        {"table": "x", "tone": "y"},
        [AIMessage("Hi")],
        [HumanMessage([IMAGE])],
        ["Why?", AIMessage("So."), HumanMessage("")],
        [{"from": "nobody", "value": "Why?"}],
    ],
)
def test_no_question_raises_before_any_request(pool, asked):
    model = scripted()
    with pytest.raises(ValueError, match=r"question|as messages"):
        create_icat_chain(model, pool).invoke(asked)
    assert model.prompts == []


def test_the_users_system_message_joins_the_instruction(pool):
    messages = request(pool, [SystemMessage("Use French."), HumanMessage("Why?")])
    [system] = [message.text for message in messages if message.type == "system"]
    assert system.startswith("Use French.\n\n")
    assert "[Final Answer]" in system


@pytest.mark.parametrize(
    "asked",
    [
        [HumanMessage([IMAGE]), "How many dogs?"],
        ["How many dogs?", HumanMessage([IMAGE])],
        {"question": [text("How many dogs?"), IMAGE]},
        {"question": "How many dogs?", "photo": IMAGE},
        {"question": "How many dogs?", "history": [HumanMessage([IMAGE, "How many dogs?"])]},
    ],
)
def test_an_image_is_sent_and_examples_are_chosen_for_the_text(pool, asked):
    recording = RecordingSelector(pool)
    image, words = request(recording, asked)[-1].content
    assert (image, words["text"].splitlines()[-1]) == (IMAGE, "Question: How many dogs?")
    assert recording.asked == ["How many dogs?"]


RENTALS = "Total value of rentals per month?"


@pytest.mark.parametrize(
    "asked",
    [
        {"messages": [("user", RENTALS), ("ai", "Done."), ("user", "And for bookings?")]},
        {"question": "And for bookings?", "chat_history": [(RENTALS, "Done.")]},
        {"question": "And for bookings?", "history": f"Human: {RENTALS}\nAI: Done."},
    ],
)
def test_a_follow_up_is_read_with_the_turn_before_it(asked):
    questions = ["Total value of sales per month?", "Cancel my booking.", "Who wrote Emma?"]
    selector = KNNExampleSelector.from_examples(
        [{"question": question, "answer": "So."} for question in questions], k=1
    )
    result = create_icat_chain(scripted(), selector).invoke(asked)
    assert [example["question"] for example, _ in result.examples] == questions[:1]
    assert list(result.asked) == ["question", "context"]
    assert questions[0] in create_few_shot_prompt(selector).format(**asked)


def test_a_follow_up_is_read_with_a_history_that_the_users_prompt_places(pool, monkeypatch):
    seen = []
    monkeypatch.setattr(type(pool), "select_with_scores", lambda _, asked: seen.append(asked) or [])
    prompt = ChatPromptTemplate([MessagesPlaceholder("history"), "{question}"])
    messages = request(pool, {"question": "And?", "history": [("user", "Hi")]}, prompt=prompt)
    assert [message.text for message in messages] == ["Hi", "And?"]
    assert seen == [{"question": "And?", "chat_history": [("user", "Hi")]}]


def test_the_prompt_shows_the_output_that_the_selector_is_told_of():
    rows = [{"question": "How many?", "sql": "SELECT count(*)", "answer": "7"}]
    selector = TunedExampleSelector.from_examples(rows, output_keys=["sql"])
    assert request(selector, "Why?")[2].text == "[Final Answer]: SELECT count(*)"


def test_a_transcript_tells_where_each_attachment_came(pool):
    chart = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "BB"}}
    result = ToolMessage([text("A chart"), chart], tool_call_id="1")
    *images, asked = request(pool, [HumanMessage([IMAGE, "Why?"]), CALL, result])[-1].content
    assert images == [IMAGE, chart]
    assert "Tool: A chart\n⟦attachment 2⟧\n" in asked["text"]


def test_a_model_that_reads_only_text_is_not_asked_about_an_image(pool):
    chain = create_icat_chain(FakeListLLM(responses=[REPLY]), pool)
    with pytest.raises(ValueError, match=r"\['image'\].*only text"):
        chain.invoke([HumanMessage([IMAGE, "Why?"])])


@pytest.mark.parametrize("input_keys", [None, ["review"]])
@pytest.mark.parametrize("asked", ["Awful", {"review": "Awful"}, {"question": "Awful"}])
def test_the_pools_own_key_names_the_question(asked, input_keys):
    rows = [{"review": "Terrible", "label": "bad"}, {"review": "Great fun", "label": "good"}]
    selector = FTDExampleSelector.from_examples(rows, k=1, input_keys=input_keys)
    turns = ["Question: Terrible", "[Final Answer]: bad", "Question: Awful"]
    assert [message.text for message in request(selector, asked)[1:]] == turns
    assert turns[1] in create_few_shot_prompt(selector).format(question="Awful")


@pytest.mark.parametrize("key", ["question", "input", "ticket"])
def test_another_compared_key_is_compared_and_shown(key):
    rows = [{"topic": topic, key: "How?", "answer": "So."} for topic in ("billing", "login")]
    selector, model = (
        FTDExampleSelector.from_examples(rows, k=1, input_keys=["topic", key]),
        scripted(),
    )
    result = create_icat_chain(model, selector).invoke({key: "How?", "topic": "login"})
    assert result.examples == [(rows[1], pytest.approx(0, abs=0.02))]
    assert model.prompts[0][-1].text == model.prompts[0][1].text


@pytest.mark.parametrize(
    ("template", "asked", "shown"),
    [
        ("Fix {query}: {question}", {"query": "SELEC", "question": "Why?"}, "Fix SELEC: Why?"),
        ("{input}", "Why?", "Why?"),
        ("{instruction}: {input}", {"instruction": "In French", "input": "cat"}, "In French: cat"),
        ("{context}; {question}", {"question": "Why?", "table": "a"}, "table: a; Why?"),
        ("{history}; {question}", {"question": "Why?", "history": "Hi"}, "Hi; Why?"),
        ("{examples}; {question}", {"question": "Why?", "examples": "Mine"}, "Mine; Why?"),
    ],
)
def test_each_variable_of_the_users_prompt_is_shown_once(pool, template, asked, shown):
    messages = request(pool, asked, prompt=PromptTemplate.from_template(template))
    assert [m.text for m in messages] == [
        "Question: Who is young?",
        "[Final Answer]: age < 5",
        shown,
    ]


@pytest.mark.parametrize(
    ("template", "asked"),
    [
        ("Fix {query}: {question}", "Why?"),
        ("Fix {query}: {question}", {"query": "SELEC"}),
        ("Fix {query}", {"query": "SELEC", "question": "Why?"}),
    ],
)
def test_the_question_never_stands_in_for_another_variable(pool, template, asked):
    with pytest.raises(ValueError, match="prompt"):
        request(pool, asked, prompt=PromptTemplate.from_template(template))


def test_a_few_shot_prompt_may_select_by_another_name(pool):
    shots = FewShotChatMessagePromptTemplate(
        example_selector=pool,
        example_prompt=ChatPromptTemplate(["{answer}"]),
        input_variables=["input"],
    )
    prompt = ChatPromptTemplate([shots, "{question}"])
    assert prompt_text(request(None, "Why?", prompt=prompt)) == "age < 5\nWhy?"


def test_a_conversation_does_not_replace_the_prompts_own_context_or_image(pool):
    logo = {"type": "image_url", "image_url": {"url": "data:image/png;base64,BBBB"}}
    prompt = ChatPromptTemplate([("human", [logo, text("{context} {question}")]), ("ai", "So,")])
    asked = ["Hi", HumanMessage([IMAGE, "Why?"])]
    *_, last, prefill = request(pool, asked, prompt=prompt.partial(context="Rules."))
    assert (last.content[:2], prefill) == ([IMAGE, logo], AIMessage("So,"))
    assert last.text.startswith(f"Rules. {EARLIER}User: Hi")


@pytest.mark.parametrize("kind", ["text", "chat", "block", "cached block"])
def test_mustache_escapes_nothing(pool, kind):
    words, how = "{{examples}}\n{{{context}}}{{#on}} {{ question }}{{/on}} {{input}}", "mustache"
    prompt = PromptTemplate.from_template(words, template_format=how)
    if kind != "text":
        mark = {"cache_control": {"type": "ephemeral"}} if kind == "cached block" else {}
        content = words if kind == "chat" else [text(words) | mark]
        prompt = ChatPromptTemplate([("human", content)], template_format=how)
    asked = {"input": 'Is "a" > b?', "context": "R&D", "on": {"question": "<q>"}}
    assert request(pool, asked, prompt=prompt)[-1].text.endswith('age < 5\nR&D <q> Is "a" > b?')


class Pieces:
    """Draws an input in which every piece is a text or an image of its own."""

    def __init__(self, data):
        self.draw, self.numbers, self.texts, self.images = data.draw, itertools.count(), [], []

    def one_of(self, *makers):
        return self.draw(st.sampled_from(makers))()

    def some(self, make):
        return [make() for _ in range(self.draw(st.integers(0, 3)))]

    def text(self):
        noise = self.draw(st.sampled_from(["", "{x}", "{{x}}", "<&>", "é"]))
        self.texts.append(f"(p{next(self.numbers)}{noise})")
        return self.texts[-1]

    def image(self):
        self.images.append({**IMAGE, "base64": f"i{next(self.numbers)}"})
        return self.images[-1]

    def block(self):
        return self.one_of(self.image, lambda: text(self.text()))

    def content(self):
        return self.one_of(self.text, lambda: [self.block(), *self.some(self.block)])

    def message(self):
        return self.one_of(
            lambda: HumanMessage(self.content()),
            lambda: {"role": "user", "content": self.content()},
            lambda: ("system", self.text()),
            lambda: ("ai", self.text()),
            lambda: AIMessage(
                "", tool_calls=[{"name": "f", "args": {"a": self.text()}, "id": "1"}]
            ),
            lambda: ToolMessage(self.content(), tool_call_id="1"),
        )

    def messages(self):
        return [*self.some(self.message), ("user", self.text()), *self.some(self.message)]

    def value(self):
        return self.one_of(
            self.text,
            self.image,
            self.messages,
            lambda: [Document(self.text())],
            lambda: [{"cell": self.text(), "type": ["string", "null"]}],
            lambda: {"front": self.image(), "note": self.text()},
            lambda: [(self.text(), self.text())],
            lambda: f"Human: {self.text()}\nAI: {self.text()}",
        )

    def variables(self, *keys):
        return {key: self.value() for key in keys if self.draw(st.booleans())}

    def assert_found_in(self, messages):
        blocks = [b for m in messages if isinstance(m.content, list) for b in m.content]
        said = prompt_text(messages) + str([getattr(m, "tool_calls", "") for m in messages])
        assert [piece for piece in self.texts if piece not in said] == []
        assert [image for image in self.images if image not in blocks] == []


OWN_PROMPTS = [
    PromptTemplate.from_template("{examples} {context} {question} {choices}"),
    ChatPromptTemplate(["{{examples}}", "{{question}}"], template_format="mustache"),
    ChatPromptTemplate([MessagesPlaceholder("examples"), "{question}"]),
]


@settings(max_examples=100)
@given(st.data(), st.sampled_from([None, *OWN_PROMPTS]), st.booleans())
def test_each_piece_reaches_the_model_through_the_chain(pool, data, prompt, is_grounded):
    pieces = Pieces(data)
    asked = {
        "question": pieces.one_of(pieces.text, pieces.messages),
        "choices": pieces.some(pieces.text),
    }
    asked |= pieces.variables("context", "history", "chat_history", "table", "query")
    retriever = RunnableLambda(lambda _: []) if is_grounded else None
    pieces.assert_found_in(request(pool, asked, prompt=prompt, retriever=retriever))


@settings(max_examples=20)
@given(st.data())
def test_each_piece_reaches_the_model_through_the_node(pool, data):
    pieces, model = Pieces(data), scripted()
    state = {"messages": pieces.messages(), **pieces.variables("context")}
    create_icat_node(create_icat_chain(model, pool)).invoke(state)
    pieces.assert_found_in(model.prompts[0])


@settings(max_examples=20)
@given(st.data())
def test_each_piece_reaches_the_model_through_the_tool_or_it_fails(pool, data):
    pieces, model = Pieces(data), scripted()
    arguments = {"question": pieces.text(), **pieces.variables("context", "table")}
    call = {"type": "tool_call", "id": "1", "name": "ask", "args": arguments}
    if create_icat_tool(create_icat_chain(model, pool)).invoke(call).status == "success":
        pieces.assert_found_in(model.prompts[0])
    else:
        assert "table" in arguments or not isinstance(arguments["context"], str)


@pytest.fixture(scope="module")
def agent_and_model(pool):
    model = scripted("Done.")
    return create_agent(model, middleware=[ICATMiddleware(pool)]), model


@settings(max_examples=20)
@given(st.data())
def test_each_piece_reaches_the_model_through_the_middleware(agent_and_model, data):
    pieces, (agent, model) = Pieces(data), agent_and_model
    agent.invoke({"messages": pieces.messages()})
    pieces.assert_found_in(model.prompts[-1])
    assert "age < 5" in prompt_text(model.prompts[-1])
