"""Put the same question, with the same examples, to each model that you name.

    python examples/swap_providers.py openai:gpt-5-mini anthropic:claude-haiku-4-5 ollama:llama3.2

Each provider needs its package, such as langchain-anthropic, and its key in the environment.
"""

import sys

from langchain.chat_models import init_chat_model

from langchain_icat import TunedExampleSelector, create_icat_chain, load_examples

selector = TunedExampleSelector.from_examples(load_examples("starter"))

for name in sys.argv[1:] or ["openai:gpt-5-mini"]:
    chain = create_icat_chain(init_chat_model(name), selector)
    result = chain.invoke("Where was the director of Alien born?")
    print(f"{name}: {result.answer} ({len(result.steps)} steps)")
