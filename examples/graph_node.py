"""Answer a question and its follow-up in a LangGraph graph that remembers the conversation."""

from langchain.chat_models import init_chat_model
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from langchain_icat import create_icat_chain, create_icat_node

chain = create_icat_chain(init_chat_model("openai:gpt-5-mini"))

builder = StateGraph(MessagesState)
builder.add_node("icat", create_icat_node(chain))
builder.add_edge(START, "icat")
graph = builder.compile(checkpointer=InMemorySaver())

config = {"configurable": {"thread_id": "1"}}
for question in ["Where was the director of Alien born?", "Which river is that town on?"]:
    reply = graph.invoke({"messages": question}, config)["messages"][-1]
    print(question, reply.text)
    for step in reply.response_metadata["icat"]["steps"]:
        print(f"  {step['question']} {step['answer']}")
