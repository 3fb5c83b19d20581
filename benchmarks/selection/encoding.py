"""Encoders that encode each text once, however many selectors ask for it."""

from langchain_core.embeddings import Embeddings

from langchain_icat import TransformerEncoder


class CachedEncoder(TransformerEncoder):
    """Keeps the default layers of each text in memory. The last is what `encode` asks for."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self._vectors = {}

    def encode_layers(self, texts, /, layers=None):
        missing = [text for text in dict.fromkeys(texts) if text not in self._vectors]
        self._vectors.update(zip(missing, super().encode_layers(missing), strict=True))
        return [self._vectors[text][:, -1 if layers else 0 :] for text in texts]


class MeanEmbeddings(Embeddings):
    """The same model as plain `Embeddings`, which give one vector for a text."""

    def __init__(self, encoder):
        self._encoder = encoder

    def embed_documents(self, texts):
        return [tokens.mean(axis=0).tolist() for tokens in self._encoder.encode(texts)]

    def embed_query(self, text):
        return self.embed_documents([text])[0]
