"""The pools and questions that are timed, each pool in a Chroma folder for both contestants."""

import csv
import os
import random
from collections import defaultdict
from contextlib import contextmanager
from functools import cached_property

import chromadb
import numpy as np
from huggingface_hub import snapshot_download
from langchain_chroma import Chroma
from langchain_core.example_selectors import SemanticSimilarityExampleSelector
from langchain_huggingface import HuggingFaceEmbeddings

from langchain_icat import (
    ChromaExampleStore,
    TransformerEncoder,
    TunedExampleSelector,
    load_examples,
)

K = 6
PEER = "LangChain"
_ROWS_AT_ONCE = 2000


class Pools:
    """Pools by name: "strategyqa", or a number of Banking77's requests."""

    def __init__(self, data, folder, device="cpu"):
        self._data, self._folder = data, folder
        self.encoder = TransformerEncoder(device=device)

    @cached_property
    def model_folder(self):
        """Given a name, the peer would ask the Hub at each start, and we would time that."""
        return snapshot_download(
            self.encoder.name,
            revision=self.encoder.settings["revision"],
            allow_patterns=["*.json", "vocab.txt", "model.safetensors"],
        )

    @cached_property
    def embeddings(self):
        options = {"device": self.encoder.device}
        return HuggingFaceEmbeddings(model_name=self.model_folder, model_kwargs=options)

    def examples(self, name):
        if name == "strategyqa":
            return load_examples(self._data / "strategyqa/train.json")
        return _with_splices(self._requests("train"), name)

    def questions(self, name, count):
        file = self._data / "strategyqa/dev.json"
        rows = load_examples(file) if name == "strategyqa" else self._requests("test")
        return [row["question"] for row in random.Random(0).sample(rows, count)]

    def folder(self, name):
        """Return a pool's folder, after building whatever it still lacks."""
        folder = self._folder / str(name)
        # A store that is given a client then finds the folder's own cache.
        os.environ["LANGCHAIN_ICAT_CACHE"] = str(folder)
        if not (folder / "built").exists():
            with chromadb.PersistentClient(folder) as client:
                self._build(name, client)
            (folder / "built").touch()
        return folder

    @contextmanager
    def opened(self, name):
        """Yield our store and the peer's selector, on Chroma in this process."""
        with chromadb.PersistentClient(self.folder(name)) as client:
            yield self.contestants(client)

    def contestants(self, client):
        theirs = Chroma(PEER, self.embeddings, client=client)
        peer = SemanticSimilarityExampleSelector(vectorstore=theirs, k=K, input_keys=["question"])
        return ChromaExampleStore(client=client, encoder=self.encoder), peer

    def _build(self, name, client):
        examples = self.examples(name)
        store = ChromaExampleStore(client=client, encoder=self.encoder)
        by_id = dict(zip(store.add_examples(examples), examples, strict=True))
        _copy_for_peer(client, by_id)
        TunedExampleSelector(store).tune()

    def _requests(self, split):
        with (self._data / f"banking77/{split}.csv").open(encoding="utf-8", newline="") as file:
            return [{"question": r["text"], "answer": r["category"]} for r in csv.DictReader(file)]


def _with_splices(requests, size):
    """Return `size` requests. Those past the real ones join halves of two with one intent."""
    chance, words = random.Random(0), defaultdict(list)
    chance.shuffle(requests)
    for request in requests:
        words[request["answer"]].append(request["question"].split())
    intents = {request["question"]: request["answer"] for request in requests}
    while len(intents) < size:
        intent = chance.choice(requests)["answer"]
        start, end = chance.sample(words[intent], 2)
        intents.setdefault(" ".join(start[: len(start) // 2] + end[len(end) // 2 :]), intent)
    return [{"question": text, "answer": intent} for text, intent in intents.items()][:size]


def _copy_for_peer(client, examples):
    """Fill the peer's collection as it would, but with our mean vectors, to encode only once."""
    ours = client.get_collection("icat-examples", embedding_function=None)
    theirs = client.get_or_create_collection(PEER, embedding_function=None)
    ids = list(examples)
    for start in range(theirs.count(), len(ids), _ROWS_AT_ONCE):
        found = ours.get(ids[start : start + _ROWS_AT_ONCE], include=["embeddings"])
        vectors = found["embeddings"] / np.linalg.norm(found["embeddings"], axis=1, keepdims=True)
        rows = [examples[i] for i in found["ids"]]
        theirs.add(found["ids"], vectors, rows, [row["question"] for row in rows])
