"""Show an agent the worked examples nearest to the user's question."""

from langchain.agents import create_agent
from langchain.chat_models import init_chat_model

from langchain_icat import ICATMiddleware, TunedExampleSelector, load_examples

selector = TunedExampleSelector.from_examples(load_examples("starter"), k=3)
agent = create_agent(
    init_chat_model("openai:gpt-5-mini"),
    system_prompt="You are a patient maths tutor.",
    middleware=[ICATMiddleware(selector)],
)

state = agent.invoke({"messages": "Four boxes hold 6 eggs each. 5 break. How many are left?"})
print(state["messages"][-1].text)
