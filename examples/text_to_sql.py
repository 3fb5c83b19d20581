"""Write SQL of several lines from the nearest solved queries, with a small local model.

The examples are model-written.
"""

import sqlite3

from langchain_core.prompts import ChatPromptTemplate
from langchain_huggingface import ChatHuggingFace, HuggingFacePipeline
from transformers import pipeline

from langchain_icat import TunedExampleSelector, create_icat_chain

SCHEMA = "CREATE TABLE orders (customer TEXT, city TEXT, total INTEGER)"
ORDERS = [("Ann", "Oslo", 30), ("Bo", "Lima", 80), ("Cy", "Lima", 15), ("Ann", "Oslo", 45)]
SOLVED = {
    "How many orders came from Rome?": "SELECT count(*)\nFROM orders\nWHERE city = 'Rome';",
    "How many orders came from Cairo?": "SELECT count(*)\nFROM orders\nWHERE city = 'Cairo';",
    "How many orders did Dee place?": "SELECT count(*)\nFROM orders\nWHERE customer = 'Dee';",
    "Who lives in Paris?": "SELECT DISTINCT customer\nFROM orders\nWHERE city = 'Paris';",
    "What is the largest order of each city?": (
        "SELECT city, max(total)\nFROM orders\nGROUP BY city;"
    ),
    "What is the average order of each customer?": (
        "SELECT customer, avg(total)\nFROM orders\nGROUP BY customer;"
    ),
    "What is the smallest order of each city?": (
        "SELECT city, min(total)\nFROM orders\nGROUP BY city;"
    ),
}

# Any chat model will do, such as init_chat_model("openai:gpt-5-mini").
name = "HuggingFaceTB/SmolLM2-135M-Instruct"
generator = pipeline("text-generation", name, dtype="float32", max_new_tokens=48, do_sample=False)
llm = HuggingFacePipeline(pipeline=generator, model_id=name)
model = ChatHuggingFace(llm=llm, tokenizer=generator.tokenizer, model_id=name)

examples = [{"question": question, "answer": sql} for question, sql in SOLVED.items()]
# The examples show no reasoning, so the prompt asks for none.
prompt = ChatPromptTemplate(
    [("system", "Answer with one SQLite query.\n{schema}"), ("human", "Question: {question}")]
)
chain = create_icat_chain(model, TunedExampleSelector.from_examples(examples, k=3), prompt=prompt)

database = sqlite3.connect(":memory:")
database.execute(SCHEMA)
database.executemany("INSERT INTO orders VALUES (?, ?, ?)", ORDERS)
# A model's query must not be able to change anything.
database.execute("PRAGMA query_only = ON")

for question in ["How many orders came from Lima?", "What is the largest order of each customer?"]:
    query = chain.invoke({"question": question, "schema": SCHEMA}).answer
    print(question, query, database.execute(query).fetchall(), sep="\n", end="\n\n")
database.close()
