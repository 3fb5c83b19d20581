"""Each task as the applications that a user would write, which differ only in their examples."""

import difflib
import re

from langchain_core.example_selectors import BaseExampleSelector, SemanticSimilarityExampleSelector
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import (
    ChatPromptTemplate,
    FewShotChatMessagePromptTemplate,
    FewShotPromptTemplate,
    PromptTemplate,
)
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_huggingface import HuggingFaceEmbeddings

from benchmarks.selection.measures import SURE
from langchain_icat import TunedExampleSelector
from langchain_icat.encoders.transformer import DEFAULT_ENCODER

_CLASSIFY = "Classify the last message. Reply with one of these labels and nothing else: {}"
_WRITE_SQL = "Answer with one SQLite query and nothing else. The tables are:\n{}"
_LABEL_TOKENS = 20
# The longest right query has about 100.
_QUERY_TOKENS = 120


class Reversed(BaseExampleSelector):
    """Another selector's examples, with the best last."""

    def __init__(self, selector):
        self._selector = selector

    def add_example(self, example):
        return self._selector.add_example(example)

    def select_examples(self, input_variables):
        return self._selector.select_examples(input_variables)[::-1]


def selectors(examples, k):
    """Return LangChain's selector and ours on the same encoder, each in both orders."""
    embeddings = HuggingFaceEmbeddings(model_name=DEFAULT_ENCODER)
    theirs = SemanticSimilarityExampleSelector.from_examples(
        examples, embeddings, InMemoryVectorStore, k=k, input_keys=["question"]
    )
    ours = TunedExampleSelector.from_examples(examples, k=k)
    return {
        "langchain-first": theirs,
        "langchain-last": Reversed(theirs),
        "tuned-first": ours,
        "tuned-last": Reversed(ours),
    }


def classifiers(model, examples):
    """Return applications that are told the labels, and show six examples in one text."""
    labels = sorted({example["answer"] for example in examples})
    system = _CLASSIFY.format(", ".join(labels))

    def classifier(selector):
        shown = FewShotPromptTemplate(
            example_selector=selector,
            example_prompt=PromptTemplate.from_template("Message: {question}\nLabel: {answer}"),
            suffix="Message: {question}\nLabel:",
            input_variables=["question"],
        )
        return (
            shown
            | (lambda text: [("system", system), ("human", text.to_string())])
            | model.bind(max_tokens=_LABEL_TOKENS, stop=["\n"])
            | StrOutputParser()
            | (lambda reply: nearest_label(reply, labels))
        )

    chosen = selectors(examples, k=6)
    apps = {name: classifier(selector) for name, selector in chosen.items()}

    def predict(case):
        return chosen["tuned-first"].predict(case["question"])

    def predict_or_ask(case):
        guess = predict(case)
        return guess.output if guess.confidence >= SURE else apps["tuned-first"].invoke(case)

    return {**apps, "predict": lambda case: predict(case).output, "predict-or-ask": predict_or_ask}


def query_writers(model, examples, tables):
    """Return applications that are told the tables, and show four examples as turns of a chat."""

    def writer(selector):
        shown = FewShotChatMessagePromptTemplate(
            example_selector=selector,
            example_prompt=ChatPromptTemplate([("human", "{question}"), ("ai", "{answer}")]),
            input_variables=["question"],
        )
        system = ("system", _WRITE_SQL.format(tables))
        return (
            ChatPromptTemplate([system, shown, ("human", "{question}")])
            | model.bind(max_tokens=_QUERY_TOKENS)
            | StrOutputParser()
            | without_fence
        )

    return {name: writer(selector) for name, selector in selectors(examples, k=4).items()}


def nearest_label(reply, labels):
    """Return the label that is spelled most like a reply, so that none is lost on its form."""
    written = reply.strip().lower().removeprefix("label:").strip()
    return difflib.get_close_matches(written, labels, n=1, cutoff=0)[0]


def without_fence(reply):
    return re.sub(r"```(?:sql(?:ite)?)?", "", reply).strip()
