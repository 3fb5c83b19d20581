"""An encoder that encodes each text once, however many selectors and runs ask for it."""

import hashlib
import json

import numpy as np

from langchain_icat import TransformerEncoder

ENCODERS = {
    "MiniLM": "sentence-transformers/all-MiniLM-L6-v2",
    "BERT": "google-bert/bert-base-uncased",
}


class CachedEncoder:
    """A `TransformerEncoder` whose vectors stay in memory and, given a folder, on disk."""

    def __init__(self, name, folder=None, layer=-1):
        self._encoder = TransformerEncoder(ENCODERS[name], layer=layer)
        self._vectors = {}
        self._folder = None
        if folder:
            self._folder = folder / _digest(self._encoder.settings)
            self._folder.mkdir(parents=True, exist_ok=True)
            for path in sorted(self._folder.glob("*.npz")):
                with np.load(path) as saved:
                    arrays = np.split(saved["rows"], saved["ends"][:-1])
                    self._vectors.update(zip(saved["texts"].tolist(), arrays, strict=True))

    def encode(self, texts):
        if missing := [text for text in dict.fromkeys(texts) if text not in self._vectors]:
            arrays = self._encoder.encode(missing)
            self._vectors.update(zip(missing, arrays, strict=True))
            if self._folder:
                self._save(missing, arrays)
        return [self._vectors[text] for text in texts]

    def _save(self, texts, arrays):
        # Renamed when whole, so that an interrupted run leaves a cache that loads.
        partial = self._folder / f"{_digest(texts)}.part"
        with partial.open("wb") as file:
            ends = np.cumsum([len(array) for array in arrays])
            np.savez(file, texts=texts, ends=ends, rows=np.concatenate(arrays))
        partial.replace(partial.with_suffix(".npz"))


def _digest(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
