"""The one reading of a row: which keys of a pool hold what, and the record that a row becomes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from langchain_icat.examples import keys
from langchain_icat.examples.keys import ANSWER_KEYS, OUTPUT_KEYS, REASONING_KEYS, Values
from langchain_icat.examples.reply_format import render_reasoning, without_final_answer
from langchain_icat.examples.turns import (
    Turn,
    content_text,
    last_reply,
    listed_messages,
    read_turns,
    refuse_media,
    split_at_question,
    split_at_reply,
    transcript,
)
from langchain_icat.examples.values import (
    as_text,
    is_blank,
    json_text,
    labelled_choices,
    number_text,
    plain,
    value_at,
)
from langchain_icat.records import Step

Keys = tuple[str, ...]
_NESTED_OUTPUTS = ("outputs", "reference_outputs")
_SCALARS = frozenset({str, int, float, bool, type(None)})
_WORKED_SOLUTION = re.compile(r"(?s)(.*)#### *(-?[\d,.]+)\s*")


@dataclass(frozen=True)
class Example:
    """A row, read into its parts.

    Attributes:
        input: What is asked.
        output: The right output, or nothing if the row has none.
        reasoning: How the output is reached.
        context: What the input cannot be read without.
        choices: The options by their labels.
        answers: Every text that counts as right.
        inputs: The row without its gold data, which is what an application may see.
        outputs: The right output as the row holds it, under its keys.
        unclear: Where no output was found, the keys of which one might hold it.
    """

    input: str
    output: str = ""
    reasoning: str = ""
    context: str = ""
    choices: Mapping[str, str] = field(default_factory=dict)
    answers: tuple[str, ...] = field(default=(), compare=False)
    inputs: Values = field(default_factory=dict, compare=False, repr=False)
    outputs: Values = field(default_factory=dict, compare=False, repr=False)
    unclear: Keys = field(default=(), compare=False, repr=False)


class _Shape(NamedTuple):
    """All that the keys of a row are decided by. A pool has many rows, but few shapes."""

    asking: Keys
    # Those that might hold the output, the ones that are blank, and the ones that hold a text.
    others: Keys
    blank: Keys
    texts: Keys


@dataclass(frozen=True)
class Layout:
    """Which keys of a pool hold the input and the output, as decided from all its rows.

    A row's output is under the `output_keys`, else under a usual name, else under the only key
    that is left. A key that gives way to another in one row is the output of none.
    """

    input_keys: Keys = ()
    output_keys: Keys = ()
    _shapes: frozenset[_Shape] = frozenset()
    # Where counting could start, if the answers beside choices are positions, and whether they are.
    _starts: frozenset[int] = frozenset({0, 1})
    _has_positions: bool = False

    @classmethod
    def of(
        cls,
        rows: Iterable[Values],
        input_keys: Sequence[str] | None = (),
        output_keys: Sequence[str] | None = (),
    ) -> "Layout":
        """Return the layout of these rows. Keys that are named need not be evident."""
        if both := set(input_keys or ()) & set(output_keys or ()):
            raise ValueError(f"{min(both)!r} is named as an input and as an output. Choose one.")
        return cls(tuple(input_keys or ()), tuple(output_keys or ())).extended(rows)

    def extended(self, rows: Iterable[Values]) -> "Layout":
        """Return the layout of the pool with these rows too."""
        shapes, starts, has_positions = set(self._shapes), self._starts, self._has_positions
        for row in rows:
            shapes.add(shape := self._shape(row))
            if choices := _choices(row):
                outputs = self._outputs(row, shape)
                for answer in _alternatives(outputs, choices) or [_answer_text(outputs)]:
                    starts &= _counting_starts(answer, choices)
                    is_position = _counting_starts(answer, choices) and not _names(answer, choices)
                    has_positions = has_positions or bool(is_position)
        return Layout(self.input_keys, self.output_keys, frozenset(shapes), starts, has_positions)

    def check_inputs(self) -> None:
        """Refuse a pool in which a row's input is blank, and another key would pass for it."""
        inputs = {(shape.asking, key) for shape in self._shapes for key in shape.texts}
        for shape in self._shapes:
            for key in shape.blank:
                if shape.asking and ((key,), shape.asking[0]) in inputs:
                    raise ValueError(
                        f"An example's {key!r} is empty, where others have their input. Fill it "
                        "in or remove the example."
                    )

    def question_keys(self, variables: Values) -> list[str]:
        """Return the keys of the question among a prompt's variables, the pool's own first."""
        if self.input_keys and all(value_at(variables, k) is not None for k in self.input_keys):
            return _asking(variables, self.input_keys, is_example=False)
        texts = {key for key, value in variables.items() if isinstance(content_text(value), str)}
        own = {shape.asking for shape in self._shapes if shape.asking}
        given = [each for each in own if set(each) <= texts]
        if given and set(widest := max(given, key=len)) == {k for each in given for k in each}:
            return list(widest)
        return keys.input_keys_in(variables, is_example=False)

    def question(self, variables: Values) -> str:
        """Return the text to compare among a prompt's variables."""
        named = self.input_keys or self.question_keys(keys.nested_inputs(variables) or variables)
        return keys.compared_text(variables, named, is_example=False)

    def answered(self, row: Values) -> Example:
        """Return a row's record, or raise a `ValueError` if it has no output."""
        example = self.read(row)
        refuse_media(example.inputs)
        if example.outputs and not example.output.strip():
            raise ValueError(
                f"The example that asks {example.input!r:.80} has nothing in "
                f"{list(example.outputs)}. Fill that in or remove the example."
            )
        if not example.outputs:
            raise ValueError(
                f"Cannot tell the input and the output among an example's keys {list(row)}. Call "
                "them 'question' and 'answer', or name them with input_keys and output_keys."
            )
        return example

    def read(self, row: Values) -> Example:
        """Return a row's record."""
        shape, nested = self._shape(row), keys.nested_inputs(row)
        values, outputs = {**row, **(nested or {})}, self._outputs(row, shape)
        gold = row if nested is None else nested_outputs(row)
        inputs = self._inputs(row, outputs)
        earlier: Sequence[Turn] = ()
        work: Sequence[Turn] = ()
        asking = shape.asking or tuple(filter(keys.may_answer, nested or inputs))
        if turns := _conversation(values, asking, is_example=nested is None):
            earlier, question, work = split_at_question(turns)
        else:
            question = shown_input(values, asking)
        if not outputs and (reply := split_at_reply(work))[1]:
            work, outputs = reply[0], {"answer": reply[1]}
            inputs[asking[0]] = _until_reply(value_at(values, asking[0]), len(earlier))
        elif len(outputs) == 1 and last_reply(*outputs.values()) is not None:
            work = split_at_reply(split_at_question(read_turns(*outputs.values()))[2])[0]
        output, choices = _answer_text(outputs), _choices(row)
        reasoning = _reasoning({k: v for k, v in gold.items() if k not in outputs})
        if solution := _WORKED_SOLUTION.fullmatch(output):
            reasoning, output = reasoning or solution[1].strip(), solution[2].replace(",", "")
        output, listed = self._chosen(output, choices, question), _alternatives(outputs, choices)
        if (chosen := [self._chosen(each, choices, question) for each in listed]) != listed:
            output = json_text(chosen)
        aliases = (self._chosen(each, choices, question) for each in _listed(row.get("aliases")))
        return Example(
            input=question,
            output=output,
            reasoning=reasoning or transcript(work),
            context=_context(row, asking, self.input_keys, earlier, is_chat=bool(turns)),
            choices=choices,
            answers=tuple(filter(None, [*(chosen or [output]), *aliases])),
            inputs=inputs,
            outputs=outputs,
            unclear=() if outputs else tuple(self._filled_keys(shape)),
        )

    def _shape(self, row: Values) -> _Shape:
        # A flat row's shape follows from its keys and types, but a `query` is told by its text.
        if "query" in row or not _SCALARS.issuperset(map(type, row.values())):
            return self._new_shape(row)
        outline = tuple((key, type(value), is_blank(value)) for key, value in row.items())
        if outline not in self._known_shapes:
            self._known_shapes[outline] = self._new_shape(row)
        return self._known_shapes[outline]

    def _new_shape(self, row: Values) -> _Shape:
        nested = keys.nested_inputs(row)
        values = row if nested is None else nested
        unnamed = {key: value for key, value in values.items() if key not in self.output_keys}
        named = [key for key in self.input_keys if value_at({**row, **values}, key) is not None]
        asking = _asking(unnamed, named, is_example=nested is None)
        others = [k for k in unnamed if k not in (*asking, *named) and keys.may_answer(k)]
        others += [key for key in self.output_keys if key in row or value_at(row, key) is not None]
        return _Shape(
            tuple(asking),
            tuple(others if nested is None else ()),
            tuple(key for key, value in values.items() if is_blank(value)),
            tuple(key for key, value in values.items() if isinstance(value, str) and value.strip()),
        )

    @cached_property
    def _known_shapes(self) -> dict[object, _Shape]:
        return {}

    @cached_property
    def _filled(self) -> set[str]:
        return {key for shape in self._shapes for key in shape.others if key not in shape.blank}

    @cached_property
    def _outranked(self) -> set[tuple[Keys, str]]:
        return {
            (shape.asking, key)
            for shape in self._shapes
            for key in {*shape.others} - {*self._best_keys(shape)}
        }

    def _filled_keys(self, shape: _Shape) -> list[str]:
        return [key for key in shape.others if key in self._filled or key not in shape.blank]

    def _best_keys(self, shape: _Shape) -> Keys:
        if named := tuple(key for key in shape.others if key in self.output_keys):
            return named
        filled = self._filled_keys(shape)
        known = [key for key in filled if key in OUTPUT_KEYS]
        ranks = [
            [key for key in ANSWER_KEYS if key in filled][:1],
            # Spider has a query's text beside its parse.
            [key for key in known if key in shape.texts] or known,
            # An output that is blank in every row does not pass its place on.
            [key for key in shape.others if key in (*ANSWER_KEYS, *OUTPUT_KEYS)][:1],
            [key for key in filled if key not in REASONING_KEYS and key not in keys.TAG_KEYS]
            and [key for key in filled if key not in REASONING_KEYS],
            [key for key in filled if key == "solution"],
            [key for key in filled if key not in REASONING_KEYS],
            filled,
        ]
        # Without an evident input, the only key that is left may well be the input.
        best = next(filter(None, ranks if shape.asking else ranks[:3]), [])
        return tuple(best) if len(best) == 1 else ()

    def _outputs(self, row: Values, shape: _Shape) -> dict[str, Any]:
        if keys.nested_inputs(row) is not None:
            gold = {k: v for k, v in nested_outputs(row).items() if v is not None}
            named = {key: value_at({**gold, **row}, key) for key in self.output_keys}
            named = {key: value for key, value in named.items() if value is not None}
            return named or {k: v for k, v in gold.items() if k not in REASONING_KEYS} or gold
        best = [key for key in self._best_keys(shape) if (shape.asking, key) not in self._outranked]
        is_named = set(best) & {*ANSWER_KEYS, *self.output_keys}
        if not is_named and any(last_reply(value_at(row, key)) for key in shape.asking):
            return {}
        return {key: value_at(row, key) for key in best}

    def _inputs(self, row: Values, outputs: Values) -> dict[str, Any]:
        hidden = {"aliases", *outputs, *(key.partition(".")[0] for key in self.output_keys)}
        if not self.output_keys:
            # These are not the output, but give it away.
            hidden |= {*ANSWER_KEYS, *REASONING_KEYS, *_NESTED_OUTPUTS} - {*self.input_keys}
            hidden |= {"steps", "value"} if "question" in row else set()
        if (nested := keys.nested_inputs(row)) is not None:
            hidden |= {*_NESTED_OUTPUTS}
        return {key: value for key, value in row.items() if key not in hidden} | dict(nested or {})

    def _chosen(self, answer: str, choices: Mapping[str, str], question: str) -> str:
        """Return the choice at a position. One row cannot show that it is one, nor from where."""
        if not (self._has_positions and _counting_starts(answer, choices)):
            return answer
        if len(self._starts) != 1:
            raise ValueError(
                f"The answer to {question!r:.80} is {answer}, and the examples do not show whether "
                "that is a position among the choices, counted from 0 or from 1. Write the text or "
                "the letter of the right choice as the answer."
            )
        return [*choices.values()][int(float(answer)) - min(self._starts)]


def _asking(values: Values, named: Sequence[str], *, is_example: bool) -> list[str]:
    """Return the keys of what is asked. What is compared beside a question is its context."""
    if named and all(values.get(key) is None for key in keys.QUESTION_KEYS[:2]):
        return [key for key in named if key not in ("context", "choices")] or [*named]
    if named and "instruction" not in named:
        values = {key: value for key, value in values.items() if key != "instruction"}
    return keys.input_keys_in(values, is_example=is_example)


def shown_input(values: Values, asking: Sequence[str]) -> str:
    """Return the text of an input as a prompt shows it. Several keys get their names."""
    if len(asking) == 1 or list(asking) == ["instruction", "input"]:
        return "\n".join(_shown(value_at(values, key)) for key in asking)
    return "\n".join(f"{key}: {_shown(value_at(values, key))}" for key in asking)


def _shown(value: Any) -> str:
    if value is None or type(value) is str:
        return value or ""
    return transcript(read_turns(value)) or as_text(content_text(value))


def _conversation(values: Values, asking: Keys, *, is_example: bool) -> list[Turn]:
    return keys.input_turns(values, asking[0], is_example=is_example) if len(asking) == 1 else []


def _until_reply(conversation: Any, earlier_turns: int) -> list[Any]:
    """Return the messages up to the one that asks, which follows so many turns."""
    messages, turns = [], 0
    for message in listed_messages(conversation):
        if turns <= earlier_turns:
            messages.append(message)
        turns += len(read_turns([message]))
    return messages


def nested_outputs(row: Values) -> Values:
    """Return the outputs of an example in LangSmith's layout. A whole response stays whole."""
    outputs = row.get("outputs", row.get("reference_outputs"))
    is_split = isinstance(outputs, Mapping) and last_reply(outputs) is None
    return outputs if isinstance(outputs, Mapping) and is_split else {"outputs": outputs}


def _answer_text(outputs: Values) -> str:
    if all(map(is_blank, outputs.values())):
        return ""
    if (spans := _spans(outputs)) is not None:
        return spans[0] if spans else ""
    value = next(iter(outputs.values())) if len(outputs) == 1 else outputs
    if (reply := last_reply(value)) is not None:
        return reply
    return number_text(value) if isinstance(value, float) else json_text(value)


def _spans(outputs: Values) -> list[str] | None:
    """Return the texts of `answers` in SQuAD's layout, each of which is right."""
    answers = outputs.get("answers") if len(outputs) == 1 else None
    is_squad = isinstance(answers, Mapping) and answers.keys() == {"text", "answer_start"}
    return [*dict.fromkeys(_listed(outputs["answers"]["text"]))] if is_squad else None


def _alternatives(outputs: Values, choices: Mapping[str, str]) -> list[str]:
    """Return the items of an `answer` that lists texts. Numbers are one, without choices."""
    if spans := _spans(outputs):
        return spans
    items = plain(outputs["answer"]) if list(outputs) == ["answer"] else None
    kinds = set(map(type, items)) if isinstance(items, list) else set()
    return (
        _listed(items) if (choices or str in kinds) and kinds and kinds <= {str, int, float} else []
    )


def _listed(value: Any) -> list[str]:
    items = items if isinstance(items := plain(value), list) else [items]
    return [_answer_text({"answer": item}) for item in items]


def _reasoning(gold: Values) -> str:
    steps = gold.get("steps")
    if is_blank(gold.get("reasoning")) and isinstance(steps, list) and steps:
        if all(isinstance(step, Mapping) and step.get("question") for step in steps):
            pairs = ((as_text(step["question"]), as_text(step.get("answer"))) for step in steps)
            read = [Step(question=question, answer=answer or None) for question, answer in pairs]
            return render_reasoning(read, as_text(gold.get("rationale")))
        if all(isinstance(step, str) for step in steps):
            gold = {**gold, "solution": gold.get("solution") or "\n".join(steps)}
    given = (_shown(gold.get(key)).strip() for key in REASONING_KEYS)
    return without_final_answer(text) if (text := next(filter(None, given), "")) else ""


def _context(
    row: Values, asking: Keys, named: Keys, earlier: Sequence[Turn], *, is_chat: bool
) -> str:
    if (nested := keys.nested_inputs(row)) is None:
        told = ["system", "history"] if is_chat or "instruction" in asking else []
        parts = [_shown(row.get(k)) for k in (*told, "instruction", "context") if k not in asking]
        compared = [key for key in named if key not in (*asking, *keys.CONTEXT_KEYS)]
        parts += [f"{key}: {text}" for key in compared if (text := _shown(value_at(row, key)))]
    else:
        parts = [
            _shown(value) if key == "context" else f"{key}: {_shown(value)}"
            for key, value in nested.items()
            if key != "choices" and not {key, f"inputs.{key}"} & set(asking)
        ]
    if isinstance(choices := (nested or row).get("choices"), str) and choices.strip():
        parts.append(f"Choices:\n{choices}")
    return "\n\n".join(filter(None, [*parts, transcript(earlier)]))


def _choices(row: Values) -> dict[str, str]:
    choices = (keys.nested_inputs(row) or row).get("choices")
    return {} if isinstance(choices, int | float) else labelled_choices(choices)


def _counting_starts(answer: str, choices: Mapping[str, str]) -> set[int]:
    """Return the numbers that counting could start from, if the answer were a position."""
    # pandas writes 1.0 where a column has a gap.
    position = int(float(answer)) if re.fullmatch(r"\d{1,4}(?:\.0)?", answer) else -1
    return {start for start in (0, 1) if 0 <= position - start < len(choices)}


def _names(answer: str, choices: Mapping[str, str]) -> bool:
    """Return whether a number is a choice's label or the one number in it, as 2 is in `2 cm`."""
    numbers = (re.findall(r"-?\d+(?:\.\d+)?", choice) for choice in choices.values())
    return answer in choices or any([*map(float, found)] == [float(answer)] for found in numbers)
