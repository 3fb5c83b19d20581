"""The form of an output: what tuning learns to predict."""

from collections.abc import Sequence

from langchain_icat.tuning.terms import singles_and_pairs, without_numbers, words


def form_terms(text: str, output: str) -> list[str]:
    """Return an output's terms, as written and with the words of its input `text` blanked."""
    own, copied = without_numbers(words(output)), set(words(text))
    blanked = ["_" if word in copied and word.isalpha() else word for word in own]
    return [*singles_and_pairs(own), *("\t" + term for term in singles_and_pairs(blanked))]


def all_form_terms(texts: Sequence[str], outputs: Sequence[str]) -> list[list[str]]:
    return [form_terms(text, output) for text, output in zip(texts, outputs, strict=True)]
