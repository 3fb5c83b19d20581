"""A web application as a user would write it, with the real encoder. It loads before the fork."""

import json
import multiprocessing
import os

import chromadb

from langchain_icat import (
    ChromaExampleStore,
    FTDExampleSelector,
    TransformerEncoder,
    TunedExampleSelector,
)
from tests.store.support import requests

POOL, ENCODER = requests(24), TransformerEncoder()
client = chromadb.HttpClient(host="127.0.0.1", port=int(os.environ["SERVER_PORT"]))
stores = {
    "folder": ChromaExampleStore(os.environ["FOLDER"], encoder=ENCODER),
    "server": ChromaExampleStore(
        client=client, collection_name=os.environ["COLLECTION"], encoder=ENCODER
    ),
}
selectors = {"memory tuned": TunedExampleSelector.from_examples(POOL, k=3, encoder=ENCODER)}
selectors["memory ftd"] = FTDExampleSelector(selectors["memory tuned"].store, k=3)
for place, store in stores.items():
    store.add_examples(POOL)
    TunedExampleSelector(store).tune()
    for label, kind in {"tuned": TunedExampleSelector, "ftd": FTDExampleSelector}.items():
        selectors[f"{place} {label}"] = kind(store, k=3)
        selectors[f"{place} {label} shortlist"] = kind(store, k=3, shortlist=32)
for selector in selectors.values():
    selector.warm_up()
both_workers = multiprocessing.get_context("fork").Barrier(2)


def app(environ, start_response):
    asked = json.loads(environ["wsgi.input"].read())
    # So that a pair of requests gets both workers, at the same time.
    both_workers.wait(60)
    for store in stores.values():
        store.add_examples(asked["add"])
    nearest = {
        label: [selector.select_examples({"question": q})[0]["question"] for q in asked["select"]]
        for label, selector in selectors.items()
    }
    start_response("200 OK", [("Content-Type", "application/json")])
    return [json.dumps({"pid": os.getpid(), "nearest": nearest}).encode()]
