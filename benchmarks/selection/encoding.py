"""An encoder that encodes each text once, however many selectors ask for it."""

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
