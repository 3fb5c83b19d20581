"""The chain as a node that takes and returns messages."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda

from langchain_icat.agents.inner_chain import Chain, storable, unstreamed

Update = dict[str, list[AIMessage]]


def create_icat_node(chain: Chain) -> Runnable[Any, Update]:
    """Return a node that answers the last user message of `{"messages": [...]}`.

    Earlier messages are its context. It returns `{"messages": [reply]}`, where the reply's
    content is the answer and `response_metadata["icat"]` has the steps as plain data.

    ```python
    graph = StateGraph(MessagesState).add_node("icat", create_icat_node(chain))
    ```
    """
    inner = unstreamed(chain)

    def answer(state: Any, config: RunnableConfig) -> Update:
        return _update(inner.invoke(_messages(state), config))

    async def aanswer(state: Any, config: RunnableConfig) -> Update:
        return _update(await inner.ainvoke(_messages(state), config))

    return RunnableLambda(answer, aanswer, name="icat")


def _messages(state: Any) -> Any:
    if not isinstance(state, Mapping):
        return getattr(state, "messages", state)
    if "messages" not in state:
        raise ValueError(f"The state has the keys {list(state)}. Give it 'messages'.")
    return state["messages"]


def _update(output: object) -> Update:
    result = storable(output)
    # Examples would swell every checkpoint, and a checkpointer restores only plain data unasked.
    details = result.model_dump(mode="json", exclude={"examples", "usage"})
    reply = AIMessage(
        result.answer, response_metadata={"icat": details}, usage_metadata=result.usage
    )
    return {"messages": [reply]}
