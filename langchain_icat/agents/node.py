"""The chain as a node that takes and returns messages."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.runnables import Runnable, RunnableLambda

from langchain_icat.agents.inner_chain import Chain, checked_chain, inner_config, storable

Update = dict[str, Any]


def create_icat_node(chain: Chain) -> Runnable[Any, Update]:
    """Return a node that answers the last user message of `{"messages": [...]}`.

    Earlier messages are its context. It returns `{"messages": [reply]}`, where the reply's
    content is the answer and `response_metadata["icat"]` has the steps as plain data. A typed
    answer also goes to the state's `structured_response`, as in `create_agent`.

    ```python
    graph = StateGraph(MessagesState).add_node("icat", create_icat_node(chain))
    ```
    """
    checked_chain(chain)

    def answer(state: Any) -> Update:
        return _update(chain.invoke(_messages(state), inner_config(chain)))

    async def aanswer(state: Any) -> Update:
        return _update(await chain.ainvoke(_messages(state), inner_config(chain)))

    return RunnableLambda(answer, aanswer, name="icat")


def _messages(state: Any) -> Any:
    if not isinstance(state, Mapping):
        return getattr(state, "messages", state)
    if "messages" not in state:
        raise ValueError(f"The state has the keys {list(state)}. Give it 'messages'.")
    return state["messages"]


def _update(output: object) -> Update:
    result = storable(output)
    # Examples, and the history in `asked`, would swell every checkpoint.
    details = result.model_dump(mode="json", exclude={"examples", "asked", "usage"})
    reply = AIMessage(
        result.answer, response_metadata={"icat": details}, usage_metadata=result.usage
    )
    typed = result.structured_response
    return {"messages": [reply], **({} if typed is None else {"structured_response": typed})}
