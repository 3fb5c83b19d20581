"""Run each script in `examples/` as it is, with its local model or a loopback server."""

import json
import runpy
import sys
from pathlib import Path

import pytest

from tests.stand_ins import wire_formats
from tests.stand_ins.scripted import QUESTION, REPLY

EXAMPLES = Path(__file__).parents[1] / "examples"

pytestmark = pytest.mark.filterwarnings("ignore:`langchain-community` is being sunset")


@pytest.fixture
def run(hosted_stand_ins, monkeypatch, capsys):
    """Runs a script and returns the lines it prints."""

    def run_script(name, *arguments):
        script = str(EXAMPLES / f"{name}.py")
        monkeypatch.setattr(sys, "argv", [script, *arguments])
        runpy.run_path(script, run_name="__main__")
        return capsys.readouterr().out.splitlines()

    return run_script


def sent(provider, request=-1, message=-1):
    return provider.requests[request]["messages"][message]["content"]


def test_every_example_has_a_test():
    assert [p.name for p in EXAMPLES.glob("*.py") if f"test_{p.stem}" not in globals()] == []


def test_few_shot_prompt(run, provider):
    provider.replies = ["billing"]
    assert run("few_shot_prompt") == ["billing"]
    assert sent(provider).count("Team:") - 1 == sent(provider).count("Team: billing") == 2


def test_agent_tool(run, provider, monkeypatch):
    def call_the_tool_first(text, end, request):
        body = wire_formats.openai_chat(text, end, request)
        if len(provider.requests) == 1:
            name = request["tools"][0]["function"]["name"]
            function = {"name": name, "arguments": json.dumps({"question": QUESTION})}
            call = {"id": "call_1", "type": "function", "function": function}
            body["choices"][0]["message"]["tool_calls"] = [call]
        return body

    monkeypatch.setitem(wire_formats.BY_PATH, "/chat/completions", call_the_tool_first)
    provider.replies = ["", REPLY, "In South Shields."]
    assert run("agent_tool") == [
        f"human: {QUESTION}",
        "tool: Answer: South Shields",
        "1. Who directed Alien? Ridley Scott",
        "2. Where was Ridley Scott born? South Shields",
        "ai: In South Shields.",
    ]


def test_agent_middleware(run, provider):
    provider.replies = ["19 are left."]
    assert run("agent_middleware") == ["19 are left."]
    system = sent(provider, message=0)
    assert system.startswith("You are a patient maths tutor.")
    assert system.count("[Rationale]") == 3


def test_graph_node(run, provider):
    provider.replies = [REPLY, "[Final Answer]: the Tyne"]
    assert run("graph_node") == [
        f"{QUESTION} South Shields",
        "  Who directed Alien? Ridley Scott",
        "  Where was Ridley Scott born? South Shields",
        "Which river is that town on? the Tyne",
    ]
    assert "Assistant: South Shields" in sent(provider)


def test_grounded_bm25(run):
    assert run("grounded_bm25") == [
        "Who directed Alien? Ridley Scott ['alien.txt']",
        "Where was Ridley Scott born? South Shields ['scott.txt']",
        "South Shields",
    ]


def test_llamaindex_engine(run):
    assert run("llamaindex_engine") == [
        "South Shields",
        "  Alien is a film of 1979, directed by Ridley Scott.",
        "  Ridley Scott was born in South Shields in 1937.",
    ]


def test_text_to_sql(run):
    lines = run("text_to_sql")
    assert lines[1:5] == ["SELECT count(*)", "FROM orders", "WHERE city = 'Lima';", "[(2,)]"]
    assert lines[-2] == "[('Ann', 45), ('Bo', 80), ('Cy', 15)]"


def test_intent_classifier(run):
    labels = [line.split()[-1] for line in run("intent_classifier")]
    assert labels == ["Intent.DELIVERY", "Intent.LOGIN"]


def test_agent_learns_a_call(run):
    assert run("agent_learns_a_call")[1:] == [
        'Assistant calls look_up({"key": "ORD-52", "field": "status"})',
        "Tool: in Lisbon",
        "Assistant: It is in Lisbon.",
    ]


def test_swap_providers(run, provider):
    names = [
        "openai:gpt-5-mini",
        "anthropic:claude-haiku-4-5",
        "google_genai:gemini-2.5-flash",
        "ollama:llama3.2",
    ]
    assert run("swap_providers", *names) == [f"{name}: South Shields (2 steps)" for name in names]
    assert len(provider.requests) == len(names)


def test_answer_or_ask(run, provider):
    provider.replies = ["[Final Answer]: refund"]
    routes = [line.partition(" -> ")[2] for line in run("answer_or_ask")]
    assert routes == ["login, from the pool", "refund, from the model", "hand on to a person"]
    assert len(provider.requests) == 1
