"""An example's parts, whatever its layout."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_icat.examples import fields
from langchain_icat.examples.reply_format import render_reasoning, without_final_answer
from langchain_icat.examples.turns import ASSISTANT, Turn, read_turns, split_at_question, transcript
from langchain_icat.examples.values import as_text, choices_text, json_text
from langchain_icat.records import Step

_KNOWN_OUTPUTS = (*fields.OTHER_OUTPUT_KEYS, "sql", "query", "code", "command", "reply", "summary")


@dataclass(frozen=True)
class Example:
    """What an example asks and how it answers, each part as text. Metadata is left out."""

    input: str
    output: str
    reasoning: str = ""
    context: str = ""
    choices: str = ""


def read_example(
    values: Mapping[str, Any], input_keys: Sequence[str] = (), output_keys: Sequence[str] = ()
) -> Example:
    """Return the parts of an example whose selector has been given these keys."""
    inputs = fields.nested_inputs(values)
    asked = values if inputs is None else {**values, **inputs}
    asking = fields.input_keys_of(asked, input_keys) or fields.evident_input_keys(inputs or values)
    history, question, reply = _read_input(asked, asking, is_whole=inputs is None)
    if inputs is None:
        told = {key: value for key, value in values.items() if key not in asking}
        answering = _answer_keys(told, output_keys, has_reply=bool(reply))
        given = [told.get("instruction"), told.get("context")]
        if history or reply or "instruction" in asking:
            given = [told.get("system"), told.get("history") or None, *given]
    else:
        told = {key: v for key, v in fields.nested_outputs(values).items() if v is not None}
        answering = [key for key in told if key not in fields.REASONING_KEYS] or list(told)
        given = [
            value if key == "context" else f"{key}: {_shown(value)}"
            for key, value in inputs.items()
            if key != "choices" and not {key, f"inputs.{key}"} & set(asking)
        ]
    if not asking or not (answering or reply):
        raise ValueError(
            f"Cannot tell the question and the answer among an example's keys {list(values)}. "
            "Call them 'question' and 'answer', or name them with the selector's input_keys and "
            "output_keys; load_examples(..., columns=) renames keys."
        )
    answers = {key: fields.value_at(told, key) for key in answering}
    answer = next(iter(answers.values())) if len(answers) == 1 else answers
    turns = split_at_question(read_turns(answer))[2] if answers else reply
    is_spoken = not answers or any(turn.speaker == ASSISTANT for turn in turns)
    work, output = _read_reply(turns) if is_spoken else (transcript(reply), json_text(answer))
    return Example(
        input=question,
        output=output,
        reasoning=_reasoning({k: v for k, v in told.items() if k not in answering}) or work,
        context="\n\n".join(filter(None, [*map(_shown, given), transcript(history)])),
        choices=choices_text(asked.get("choices")),
    )


def learned_text(
    values: Mapping[str, Any], input_keys: Sequence[str] = (), output_keys: Sequence[str] = ()
) -> str:
    """Return the values of `output_keys`, else the reasoning and output, else nothing."""
    if output_keys:
        told = {**fields.nested_outputs(values), **values}
        named = [fields.value_at(told, key) for key in output_keys]
        texts = (transcript(split_at_question(read_turns(v))[2]) or as_text(v) for v in named)
        return "\n".join(texts).strip()
    try:
        example = read_example(values, input_keys)
    except (TypeError, ValueError):
        return _reasoning(values)
    return f"{example.reasoning}\n{example.output}".strip()


def _read_input(
    values: Mapping[str, Any], keys: Sequence[str], *, is_whole: bool
) -> tuple[Sequence[Turn], str, Sequence[Turn]]:
    if len(keys) == 1 and (turns := fields.input_turns(values, keys[0], is_example=is_whole)):
        return split_at_question(turns)
    return [], "\n".join(_shown(fields.value_at(values, key)) for key in keys), []


def _answer_keys(told: Mapping[str, Any], named: Sequence[str], has_reply: bool) -> list[str]:
    """Return a usual key, else those `named`, else the only one that can hold the answer."""
    if usual := fields.first_key(told, fields.ANSWER_KEYS):
        return [usual]
    if has_reply:
        return []
    present = [key for key in named if fields.value_at(told, key) is not None]
    others = present or [key for key in told if fields.may_answer(key) and told[key] is not None]
    # A solution beside an answer is its reasoning, and without one it is the answer.
    unreasoned = [key for key in others if key not in fields.REASONING_KEYS]
    if present or len(others) == 1:
        return unreasoned or others
    # Beside a tag, which may be the answer, a key must be known to hold one.
    untagged = [key for key in unreasoned if not fields.is_metadata(key)]
    if len(untagged) == 1 and (untagged == unreasoned or untagged[0] in _KNOWN_OUTPUTS):
        return untagged
    if not untagged and "solution" in others:
        return ["solution"]
    return unreasoned if len(unreasoned) == 1 else []


def _read_reply(turns: Sequence[Turn]) -> tuple[str, str]:
    """Return the work that leads to the assistant's last words or calls, and those."""
    end = max((n for n, turn in enumerate(turns, 1) if turn.speaker == ASSISTANT), default=0)
    start = max(end - 1, 0)
    while start and turns[start].is_call and turns[start - 1].is_call:
        start -= 1
    return transcript(turns[:start]), "\n".join(turn.text for turn in turns[start:end])


def _reasoning(told: Mapping[str, Any]) -> str:
    steps = told.get("steps")
    if not told.get("reasoning") and isinstance(steps, list) and steps:
        if all(isinstance(step, Mapping) and step.get("question") for step in steps):
            answers = [None if s.get("answer") is None else as_text(s["answer"]) for s in steps]
            pairs = zip(steps, answers, strict=True)
            read = [Step(question=as_text(step["question"]), answer=a) for step, a in pairs]
            return render_reasoning(read, as_text(told.get("rationale")))
        if all(isinstance(step, str) for step in steps):
            told = {**told, "solution": told.get("solution") or "\n".join(steps)}
    given = (_shown(told.get(key)).strip() for key in fields.REASONING_KEYS)
    return without_final_answer(next(filter(None, given), ""))


def _shown(value: Any) -> str:
    return transcript(read_turns(value)) or as_text(value)
