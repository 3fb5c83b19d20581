"""Each task as a model sees it: `Q:` and `A:` lines, with the nearest example last."""

import re

_STEP = re.compile(r"\[Question \d+\]: (.*)\n\[Answer \d+\]: (.*)")


def prompt(examples, question):
    """Return the text to continue, given a selector's examples with the nearest first."""
    shown = (f"Q: {each['question']}\nA:{''.join(output(each))}" for each in reversed(examples))
    return "".join(text.rstrip("\n") + "\n\n" for text in shown) + f"Q: {question}\nA:"


def output(example):
    """Return the parts of an example's output: one to write, one that is given, and so on.

    In a decomposition the model writes the sub-questions and the empty line that ends them. It is
    given their answers, which are facts that a small model does not know.
    """
    if "reasoning" not in example:
        return [f" {example['answer']}\n"]
    steps = _STEP.findall(example["reasoning"])
    first, *rest = (part for question, answer in steps for part in (question, f" {answer}\n"))
    return [f" {first}", *rest, "\n"]
