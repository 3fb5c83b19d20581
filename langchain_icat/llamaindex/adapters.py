"""LlamaIndex's LLMs and retrievers as Runnables, so that one chain serves both frameworks."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import AIMessage
from langchain_core.messages.ai import UsageMetadata
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.runnables.config import run_in_executor
from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.base.llms.generic_utils import (
    completion_response_to_chat_response,
    messages_to_prompt,
)
from llama_index.core.llms import LLM, ChatMessage, ChatResponse, CustomLLM
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.schema import MetadataMode, NodeWithScore, QueryBundle
from pydantic import Field, InstanceOf

from langchain_icat.chains.arriving_reply import token_usage
from langchain_icat.chains.conversation import Conversation

_ROLES = {"system": "system", "human": "user", "ai": "assistant"}
_ENDING_FIELDS = ("finish_reason", "stop_reason", "stopReason", "done_reason")
# Each provider's counts of the prompt and of the reply. Anthropic and Bedrock count cached tokens
# apart, and Gemini its thoughts.
_USAGE_FIELDS = (
    ("prompt_tokens", "completion_tokens"),
    ("input_tokens cache_read_input_tokens cache_creation_input_tokens", "output_tokens"),
    ("inputTokens cacheReadInputTokens cacheWriteInputTokens", "outputTokens"),
    (
        "prompt_token_count tool_use_prompt_token_count",
        "candidates_token_count thoughts_token_count",
    ),
)


class NodeDocument(Document):
    """A document that remembers the node it stands for."""

    node: InstanceOf[NodeWithScore] = Field(exclude=True, repr=False)


def llm_runnable(llm: LLM) -> Runnable[Conversation, AIMessage]:
    """Return an LLM as the chain's model."""

    def chat(prompt: Conversation) -> AIMessage:
        return _reply(llm.chat(_chat_messages(prompt)))

    async def achat(prompt: Conversation) -> AIMessage:
        return _reply(await llm.achat(_chat_messages(prompt)))

    async def acomplete(prompt: Conversation) -> AIMessage:
        write = llm.messages_to_prompt or messages_to_prompt
        response = await llm.acomplete(write(_chat_messages(prompt)), formatted=True)
        return _reply(completion_response_to_chat_response(response))

    name = type(llm).__name__
    if not _inherits(llm, "achat", CustomLLM):
        return RunnableLambda(chat, achat, name=name)
    if _inherits(llm, "chat", CustomLLM) and not _inherits(llm, "acomplete", CustomLLM):
        return RunnableLambda(chat, acomplete, name=name)
    # The inherited async methods would block the event loop. Without one, a Runnable uses a thread.
    return RunnableLambda(chat, name=name)


def retriever_runnable(
    retriever: BaseRetriever, postprocessors: Sequence[BaseNodePostprocessor]
) -> Runnable[str, list[NodeDocument]]:
    """Return a retriever, and what then reranks or filters its nodes, as the chain's."""

    def retrieve(query: str) -> list[NodeDocument]:
        nodes = retriever.retrieve(query)
        for postprocessor in postprocessors:
            nodes = postprocessor.postprocess_nodes(nodes, QueryBundle(query))
        return _documents(nodes)

    async def aretrieve(query: str) -> list[NodeDocument]:
        if _inherits(retriever, "_aretrieve", BaseRetriever):
            nodes = await run_in_executor(None, retriever.retrieve, query)
        else:
            nodes = await retriever.aretrieve(query)
        for postprocessor in postprocessors:
            nodes = await postprocessor.apostprocess_nodes(nodes, QueryBundle(query))
        return _documents(nodes)

    return RunnableLambda(retrieve, aretrieve, name=type(retriever).__name__)


def _inherits(part: object, method: str, base: type) -> bool:
    # Comparing the methods would not do: LlamaIndex's tracing makes a new one on each access.
    return next(cls for cls in type(part).__mro__ if method in vars(cls)) is base


def _documents(nodes: Sequence[NodeWithScore]) -> list[NodeDocument]:
    return [
        NodeDocument(page_content=node.get_content(MetadataMode.LLM), id=node.node_id, node=node)
        for node in nodes
    ]


def _chat_messages(prompt: Conversation) -> list[ChatMessage]:
    return [
        ChatMessage(role=_ROLES.get(m.type, "user"), content=str(m.text)) for m in prompt.messages
    ]


def _reply(response: ChatResponse) -> AIMessage:
    """Return the reply with its ending and usage, which only the provider's raw response has."""
    raw = response.raw
    choice = (_field(raw, "choices") or [raw])[0]
    ending = {name: _field(choice, name) for name in _ENDING_FIELDS}
    ending["status"] = _field(raw, "status")
    ending["incomplete_details"] = {"reason": _field(_field(raw, "incomplete_details"), "reason")}
    return AIMessage(
        response.message.content or "",
        additional_kwargs={"refusal": _field(_field(choice, "message"), "refusal")},
        response_metadata=ending,
        usage_metadata=_usage(response),
    )


def _usage(response: ChatResponse) -> UsageMetadata | None:
    raw = response.raw
    places = (_field(raw, "usage"), _field(raw, "usage_metadata"), response.additional_kwargs)
    for counts, sides in product(places, _USAGE_FIELDS):
        read, written = ([_field(counts, name) for name in side.split()] for side in sides)
        if read[0] is not None and any(count is not None for count in written):
            return token_usage(sum(filter(None, read)), sum(filter(None, written)))
    return None


def _field(record: Any, name: str) -> Any:
    return record.get(name) if isinstance(record, Mapping) else getattr(record, name, None)
