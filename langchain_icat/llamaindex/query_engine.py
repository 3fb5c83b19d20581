"""The chain as a LlamaIndex query engine."""

from collections.abc import Sequence
from typing import Any

from langchain_core.example_selectors import BaseExampleSelector
from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage
from llama_index.core.base.base_query_engine import BaseQueryEngine
from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.base.response.schema import Response
from llama_index.core.callbacks import CBEventType, EventPayload
from llama_index.core.llms import LLM
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.schema import QueryBundle

from langchain_icat.chains.factory import create_icat_chain
from langchain_icat.llamaindex.adapters import NodeDocument, llm_runnable, retriever_runnable
from langchain_icat.records import ICATResult


class ICATQueryEngine(BaseQueryEngine):
    """Answers a question as `create_icat_chain` does, with LlamaIndex's parts.

    `str(response)` is the bare answer. Its `metadata` has `steps` and the rest of the
    `ICATResult` as plain data, and `source_nodes` what was retrieved.

    ```python
    engine = ICATQueryEngine(llm=llm, selector=selector, retriever=index.as_retriever())
    ```

    Args:
        llm: Any LlamaIndex LLM.
        selector: Any LangChain example selector. By default FTD over the starter pool.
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
        finder = None if retriever is None else retriever_runnable(retriever, postprocessors)
        self._chain = create_icat_chain(llm_runnable(llm), selector, retriever=finder, **options)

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
        # LlamaIndex adds an LLM's system prompt in `predict`, but not in `chat`.
        system = [SystemMessage(self._llm.system_prompt)] if self._llm.system_prompt else []
        return [*system, HumanMessage(query_bundle.query_str)]


def _response(result: ICATResult) -> Response:
    found = [[d.node for d in step.sources if isinstance(d, NodeDocument)] for step in result.steps]
    metadata = result.model_dump(exclude={"answer"})
    for step, nodes in zip(metadata["steps"], found, strict=True):
        step["sources"] = [
            {"id": n.node_id, "text": n.get_content(), "metadata": {**n.metadata}, "score": n.score}
            for n in nodes
        ]
    distinct = {node.node_id: node for nodes in found for node in nodes}
    return Response(result.answer, source_nodes=list(distinct.values()), metadata=metadata)
