"""The chain as a LlamaIndex query engine, with LlamaIndex's LLM and retriever as Runnables."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from langchain_core.documents import Document
from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.messages.ai import UsageMetadata
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.runnables.config import run_in_executor
from llama_index.core.base.base_query_engine import BaseQueryEngine
from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.base.llms.generic_utils import (
    completion_response_to_chat_response,
    messages_to_prompt,
)
from llama_index.core.base.response.schema import Response
from llama_index.core.callbacks import CBEventType, EventPayload
from llama_index.core.llms import LLM, ChatMessage, ChatResponse, CustomLLM
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.schema import MetadataMode, NodeWithScore, QueryBundle
from pydantic import Field, InstanceOf

from langchain_icat.chains.chain import create_icat_chain
from langchain_icat.chains.models import token_usage
from langchain_icat.chains.prompt import Conversation
from langchain_icat.records import ICATResult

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


class ICATQueryEngine(BaseQueryEngine):
    """Answers a question as `create_icat_chain` does, with LlamaIndex's parts.

    `str(response)` is the bare answer. Its `metadata` has `steps` and the rest of the
    `ICATResult` as plain data, and `source_nodes` what was retrieved.

    ```python
    engine = ICATQueryEngine(llm=llm, selector=selector, retriever=index.as_retriever())
    ```

    Args:
        llm: Any LlamaIndex LLM.
        selector: Any LangChain example selector. By default the tuned one, over the starter pool.
        retriever: Answer each sub-question from the nodes that this finds for it.
        node_postprocessors: Rerank or filter those nodes, in order, for each sub-question.
        **options: Those of `create_icat_chain`, such as `samples` and `max_steps`.
    """

    def __init__(
        self,
        llm: LLM,
        selector: BaseExampleSelector | None = None,
        retriever: BaseRetriever | None = None,
        *,
        node_postprocessors: Sequence[BaseNodePostprocessor] | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(llm, LLM):
            raise TypeError(
                f"llm is a {type(llm).__name__}, not a LlamaIndex LLM. With a LangChain model, use "
                "create_icat_chain."
            )
        if not isinstance(retriever, BaseRetriever | None):
            raise TypeError(
                f"retriever is a {type(retriever).__name__}, not a LlamaIndex retriever. Pass "
                "index.as_retriever()."
            )
        postprocessors = [] if node_postprocessors is None else node_postprocessors
        if not isinstance(postprocessors, list | tuple) or not all(
            hasattr(each, "postprocess_nodes") for each in postprocessors
        ):
            raise TypeError(
                f"node_postprocessors={postprocessors!r:.60} must be a list of LlamaIndex "
                "postprocessors, such as [SimilarityPostprocessor(similarity_cutoff=0.7)]."
            )
        if postprocessors and retriever is None:
            raise ValueError(
                "node_postprocessors would have no nodes to work on. Also pass "
                "retriever=index.as_retriever()."
            )
        super().__init__(callback_manager=llm.callback_manager)
        self._llm = llm
        finder = None if retriever is None else _retriever_runnable(retriever, postprocessors)
        self._chain = create_icat_chain(_llm_runnable(llm), selector, retriever=finder, **options)

    def _get_prompt_modules(self) -> dict[str, Any]:
        return {}

    def _query(self, query_bundle: QueryBundle) -> Response:
        asked: dict[str, Any] = {EventPayload.QUERY_STR: query_bundle.query_str}
        with self.callback_manager.event(CBEventType.QUERY, payload=asked) as event:
            response = _response(self._chain.invoke(self._messages(query_bundle)))
            event.on_end(payload={EventPayload.RESPONSE: response})
        return response

    async def _aquery(self, query_bundle: QueryBundle) -> Response:
        asked: dict[str, Any] = {EventPayload.QUERY_STR: query_bundle.query_str}
        with self.callback_manager.event(CBEventType.QUERY, payload=asked) as event:
            response = _response(await self._chain.ainvoke(self._messages(query_bundle)))
            event.on_end(payload={EventPayload.RESPONSE: response})
        return response

    def _messages(self, query_bundle: QueryBundle) -> list[BaseMessage]:
        if query_bundle.image_path:
            raise ValueError(
                f"The query has the image {query_bundle.image_path!r}, and this engine sends only "
                "text. Use create_icat_chain with a LangChain chat model."
            )
        # LlamaIndex adds an LLM's system prompt in `predict`, but not in `chat`.
        system = [SystemMessage(self._llm.system_prompt)] if self._llm.system_prompt else []
        return [*system, HumanMessage(query_bundle.query_str)]


def _response(result: ICATResult) -> Response:
    found = [
        [d.node for d in step.sources if isinstance(d, _NodeDocument)] for step in result.steps
    ]
    metadata = result.model_dump(exclude={"answer"})
    for step, nodes in zip(metadata["steps"], found, strict=True):
        step["sources"] = [
            {"id": n.node_id, "text": n.get_content(), "metadata": {**n.metadata}, "score": n.score}
            for n in nodes
        ]
    distinct = {node.node_id: node for nodes in found for node in nodes}
    return Response(result.answer, source_nodes=list(distinct.values()), metadata=metadata)


class _NodeDocument(Document):
    """A document that remembers the node it stands for."""

    node: InstanceOf[NodeWithScore] = Field(exclude=True, repr=False)


def _llm_runnable(llm: LLM) -> Runnable[Conversation, AIMessage]:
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


def _retriever_runnable(
    retriever: BaseRetriever, postprocessors: Sequence[BaseNodePostprocessor]
) -> Runnable[str, list[_NodeDocument]]:
    """Return a retriever, and what then reranks or filters its nodes, as the chain's."""

    def retrieve(query: str) -> list[_NodeDocument]:
        nodes = retriever.retrieve(query)
        for postprocessor in postprocessors:
            nodes = postprocessor.postprocess_nodes(nodes, QueryBundle(query))
        return _documents(nodes)

    async def aretrieve(query: str) -> list[_NodeDocument]:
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


def _documents(nodes: Sequence[NodeWithScore]) -> list[_NodeDocument]:
    return [
        _NodeDocument(page_content=node.get_content(MetadataMode.LLM), id=node.node_id, node=node)
        for node in nodes
    ]


def _chat_messages(prompt: Conversation) -> list[ChatMessage]:
    texts = prompt.to_texts()
    return [ChatMessage(role=_ROLES.get(kind, "user"), content=text) for kind, text in texts]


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
