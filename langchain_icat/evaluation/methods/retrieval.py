"""Retrieve from a question's own passages, and see whether the right ones were found."""

from collections.abc import Collection, Sequence

from langchain_core.documents import Document

from langchain_icat.datasets import Passage
from langchain_icat.encoders.transformer import TokenEncoder
from langchain_icat.examples.compared_text import MAX_QUESTION_CHARACTERS
from langchain_icat.selectors.cosine import KNNExampleSelector

PASSAGES_A_STEP = 3


class PassageIndex:
    """Passages by the cosine of their sentence vectors."""

    def __init__(self, passages: Sequence[Passage], encoder: TokenEncoder) -> None:
        self._passages = passages
        texts = [f"{p.title}\n{p.text}".strip()[:MAX_QUESTION_CHARACTERS] for p in passages]
        rows = [{"query": text, "number": number} for number, text in enumerate(texts) if text]
        self._selector = KNNExampleSelector.from_examples(rows, encoder=encoder)

    def search(self, query: str, count: int = PASSAGES_A_STEP) -> list[Document]:
        """Return the nearest passages, each with its `title` and its `number` in the list."""
        numbers = [row["number"] for row, _ in self._selector.select_with_scores(query, k=count)]
        return [
            Document(
                self._passages[n].text, metadata={"title": self._passages[n].title, "number": n}
            )
            for n in numbers
        ]

    def support(self, question: str, found: Collection[Document]) -> dict[str, int]:
        """Count the supporting passages: in all, found by the steps, and by one retrieval.

        That one is for the whole question, and takes as many passages as the steps did together.
        """
        supporting = {n for n, passage in enumerate(self._passages) if passage.supporting}
        by_steps = {document.metadata["number"] for document in found}
        at_once = {document.metadata["number"] for document in self.search(question, len(by_steps))}
        return {
            "supporting": len(supporting),
            "found_by_steps": len(supporting & by_steps),
            "found_at_once": len(supporting & at_once),
        }
