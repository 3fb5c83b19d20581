"""Give an agent a tool for questions that take several steps."""

from langchain.agents import create_agent
from langchain.chat_models import init_chat_model

from langchain_icat import create_icat_chain, create_icat_tool

model = init_chat_model("openai:gpt-5-mini")
agent = create_agent(model, tools=[create_icat_tool(create_icat_chain(model))])

state = agent.invoke({"messages": "Where was the director of Alien born?"})
for message in state["messages"]:
    if message.text:
        print(f"{message.type}: {message.text}")
