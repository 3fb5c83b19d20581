"""Swap the selector in an ordinary FewShotPromptTemplate app, and change nothing else."""

from langchain.chat_models import init_chat_model
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import FewShotPromptTemplate, PromptTemplate

from langchain_icat import TunedExampleSelector

examples = [
    {"input": "I was charged twice this month.", "team": "billing"},
    {"input": "Can I get a refund for my last invoice?", "team": "billing"},
    {"input": "The app crashes when I upload a photo.", "team": "engineering"},
    {"input": "The search page never finishes loading.", "team": "engineering"},
    {"input": "I cannot reset my password.", "team": "accounts"},
    {"input": "Please change the email address on my profile.", "team": "accounts"},
]

# In place of SemanticSimilarityExampleSelector.from_examples(examples, embeddings, store, k=2).
selector = TunedExampleSelector.from_examples(examples, k=2)

prompt = FewShotPromptTemplate(
    example_selector=selector,
    example_prompt=PromptTemplate.from_template("Ticket: {input}\nTeam: {team}"),
    prefix="Name the team that should handle the ticket.",
    suffix="Ticket: {input}\nTeam:",
    input_variables=["input"],
)
chain = prompt | init_chat_model("openai:gpt-5-mini") | StrOutputParser()

print(chain.invoke({"input": "My invoice shows a charge that I want refunded."}))
