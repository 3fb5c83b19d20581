import pytest
from llama_index.core import VectorStoreIndex
from llama_index.core.embeddings import BaseEmbedding
from llama_index.core.schema import TextNode
from llama_index.llms.openai import OpenAI


class KeywordEmbedding(BaseEmbedding):
    def _get_text_embedding(self, text):
        return [0.1 + (word in text) for word in ("directed", "born")]

    def _get_query_embedding(self, query):
        return self._get_text_embedding(query)

    async def _aget_query_embedding(self, query):
        return self._get_text_embedding(query)


@pytest.fixture
def index():
    nodes = [
        TextNode(
            id_="film",
            text="Alien was directed by Ridley Scott {1979}.",
            metadata={"file": "films.txt", "title": "Private"},
            excluded_llm_metadata_keys=["title"],
        ),
        TextNode(id_="person", text="Ridley Scott was born in South Shields."),
    ]
    return VectorStoreIndex(nodes, embed_model=KeywordEmbedding())


@pytest.fixture
def llm(provider):
    return OpenAI(model="gpt-4o-mini", api_base=provider.url, api_key="k", max_retries=0)
