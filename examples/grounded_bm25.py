"""Answer from your own documents, with a search for each sub-question.

Needs: pip install 'langchain-icat[community]'
"""

import re

from langchain.chat_models import init_chat_model
from langchain_community.retrievers import BM25Retriever
from langchain_core.documents import Document

from langchain_icat import create_icat_chain

pages = {
    "alien.txt": "Alien is a film of 1979, directed by Ridley Scott.",
    "jaws.txt": "Jaws is a film of 1975, directed by Steven Spielberg.",
    "scott.txt": "Ridley Scott was born in South Shields in 1937.",
    "spielberg.txt": "Steven Spielberg was born in Cincinnati in 1946.",
    "tyne.txt": "South Shields lies at the mouth of the River Tyne.",
}
retriever = BM25Retriever.from_documents(
    [Document(text, metadata={"source": name}) for name, text in pages.items()],
    # By default BM25 splits at spaces, and "Alien?" would not match "Alien".
    preprocess_func=lambda text: re.findall(r"\w+", text.lower()),
    k=1,
)
chain = create_icat_chain(init_chat_model("openai:gpt-5-mini"), retriever=retriever)

result = chain.invoke("Where was the director of Alien born?")
for step in result.steps:
    print(step.question, step.answer, [source.metadata["source"] for source in step.sources])
print(result.answer)
