"""Choose the nearest solved queries for a text-to-SQL prompt."""

from langchain.chat_models import init_chat_model
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import FewShotPromptTemplate

from langchain_icat import ExamplePromptTemplate, FTDExampleSelector

SCHEMA = "customers(id, name, city), orders(id, customer_id, total, placed_on, tags text[])"
solved = {
    "How many customers are there?": "SELECT count(*) FROM customers;",
    "List the customers in Oslo.": "SELECT name FROM customers WHERE city = 'Oslo';",
    "Which orders are tagged as gifts?": "SELECT id FROM orders WHERE tags @> '{gift}';",
    "What is the average order worth?": "SELECT avg(total) FROM orders;",
    "When was the first order placed?": "SELECT min(placed_on) FROM orders;",
}
examples = [{"input": question, "query": sql} for question, sql in solved.items()]

prompt = FewShotPromptTemplate(
    # Only the question is compared, never the SQL or the schema.
    example_selector=FTDExampleSelector.from_examples(examples, k=2, input_keys=["input"]),
    # A plain PromptTemplate would take '{gift}' for a variable.
    example_prompt=ExamplePromptTemplate.from_template("Question: {input}\nSQL: {query}"),
    prefix="Write one PostgreSQL query over these tables: {schema}",
    suffix="Question: {input}\nSQL:",
    input_variables=["schema", "input"],
)
chain = prompt | init_chat_model("openai:gpt-5-mini") | StrOutputParser()

print(chain.invoke({"schema": SCHEMA, "input": "Which orders are tagged as urgent?"}))
