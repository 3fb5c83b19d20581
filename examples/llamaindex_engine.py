"""Answer hop by hop from a LlamaIndex index.

Needs: pip install 'langchain-icat[llamaindex]' llama-index-llms-openai
"""

from llama_index.core import Document, SimpleKeywordTableIndex
from llama_index.llms.openai import OpenAI

from langchain_icat.llamaindex import ICATQueryEngine

llm = OpenAI(model="gpt-5-mini")
documents = [
    Document(text="Alien is a film of 1979, directed by Ridley Scott."),
    Document(text="Ridley Scott was born in South Shields in 1937."),
    Document(text="Steven Spielberg was born in Cincinnati in 1946."),
]
# Any index will do. This one needs no embedding model.
index = SimpleKeywordTableIndex.from_documents(documents, llm=llm)
engine = ICATQueryEngine(llm=llm, retriever=index.as_retriever(num_chunks_per_query=1))

response = engine.query("Where was the director of Alien born?")
print(response)
for node in response.source_nodes:
    print(f"  {node.text}")
