"""Teach an agent a tool's arguments by example, with a small local model.

Nothing but the examples says that order 52 is "ORD-52". They are model-written.
"""

import json
import re
from uuid import uuid4

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from transformers import pipeline

from langchain_icat import FTDExampleSelector, ICATMiddleware

name = "HuggingFaceTB/SmolLM2-135M-Instruct"
generator = pipeline("text-generation", name, dtype="float32", max_new_tokens=32, do_sample=False)


class LocalModel(BaseChatModel):
    """Continues the transcript, since ChatHuggingFace cannot call tools through a pipeline.

    A hosted model, such as init_chat_model("openai:gpt-5-mini"), needs none of this.
    """

    @property
    def _llm_type(self):
        return "local"

    def bind_tools(self, tools, **kwargs):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        prompt = "\n".join([*map(as_line, messages), "Assistant"])
        options = {"stop_strings": "\n", "tokenizer": generator.tokenizer}
        line = generator(prompt, return_full_text=False, **options)[0]["generated_text"]
        reply = AIMessage(line.removeprefix(":").strip())
        if call := re.fullmatch(r"calls (\w+)\((.*)\)", reply.text):
            reply = calling(call[1], **json.loads(call[2]))
        return ChatResult(generations=[ChatGeneration(message=reply)])


def as_line(message):
    for call in getattr(message, "tool_calls", ()):
        return f"Assistant calls {call['name']}({json.dumps(call['args'])})"
    speaker = {"system": "", "human": "\nUser: ", "ai": "Assistant: ", "tool": "Tool: "}
    return speaker[message.type] + message.text


def calling(tool_name, **arguments):
    return AIMessage("", tool_calls=[{"name": tool_name, "args": arguments, "id": uuid4().hex}])


@tool
def look_up(key: str, field: str) -> str:
    """Return one field of a record."""
    records = {"ORD-52": {"status": "in Lisbon", "total": "18 euros"}}
    return records.get(key, {}).get(field, "not found")


def example(question, key, field, found, answer):
    call = calling("look_up", key=key, field=field)
    result = ToolMessage(found, tool_call_id=call.tool_calls[0]["id"])
    return {"messages": [HumanMessage(question), call, result, AIMessage(answer)]}


examples = [
    example("Where is order 7?", "ORD-7", "status", "in Oslo", "It is in Oslo."),
    example("Where is my order 31 now?", "ORD-31", "status", "at sea", "It is at sea."),
    example("What did order 9 cost?", "ORD-9", "total", "40 euros", "It cost 40 euros."),
    example("How much was order 14?", "ORD-14", "total", "5 euros", "It cost 5 euros."),
    example("Is item 3 in stock?", "SKU-3", "stock", "12 left", "Yes, 12 are left."),
]
selector = FTDExampleSelector.from_examples(examples, k=2)
agent = create_agent(LocalModel(), [look_up], middleware=[ICATMiddleware(selector)])

state = agent.invoke({"messages": "Where is order 52?"}, {"recursion_limit": 8})
print("\n".join(map(as_line, state["messages"])).strip())
