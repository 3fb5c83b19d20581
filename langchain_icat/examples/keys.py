"""What a key's name says, and which key holds the input of an example or of a prompt.

The input is told from one row alone, so an example's vector stays true however its pool grows.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_icat.examples.turns import (
    ASSISTANT,
    USER,
    Turn,
    content_text,
    read_turns,
    split_at_question,
    unread_message,
)
from langchain_icat.examples.values import is_blank, json_text, value_at

MAX_QUESTION_CHARACTERS = 100_000
# As `input_keys`, it compares every value, as LangChain's selectors do.
ALL_KEYS = ["*"]

# Each of these is in order of precedence.
QUESTION_KEYS = ("question", "input", "query")
ANSWER_KEYS = ("answer", "output", "response")
REASONING_KEYS = ("reasoning", "rationale", "explanation", "solution")

CHAT_KEYS = ("messages", "conversations", "conversation")
CONTEXT_KEYS = ("context", "choices", "instruction", "system", "history", "passages")
_HISTORY_KEYS = ("history", "chat_history", "agent_scratchpad", "examples")
_TEXT_KEYS = ("text", "prompt", "sentence", "utterance", "request")
_GOLD_KEYS = (
    *("label", "labels", "class", "intent", "sentiment", "target", "completion", "outputs"),
    *("answers", "ground_truth", "expected", "expected_answer", "expected_output"),
)
# Usually outputs, but a task may also ask about one.
_PRODUCT_KEYS = ("sql", "query", "code", "command", "reply", "summary")
OUTPUT_KEYS = (*_GOLD_KEYS, *_PRODUCT_KEYS)
ASKING_KEYS = (*QUESTION_KEYS, *_TEXT_KEYS)
# One of these is enough to tell the names of fields from data.
TELLING_KEYS = frozenset({*ASKING_KEYS, *ANSWER_KEYS, *_GOLD_KEYS} - {"request"})
# Usually describe an example, but a task may also be about one.
TAG_KEYS = ("source", "language", "lang", "locale", "category", "topic", "domain", "dataset")
USUAL_KEYS = frozenset(
    {*QUESTION_KEYS, *ANSWER_KEYS, *REASONING_KEYS, *CHAT_KEYS, *CONTEXT_KEYS}
    | {*_TEXT_KEYS, *OUTPUT_KEYS, *TAG_KEYS, "id", "kind", "aliases", "inputs"}
)
_IDENTIFIER = re.compile(
    r"(?i:(?:.*[ _.-])?(?:id|[qu]id|uuid|guid|split)|.*_at|idx|index|tags?|kind|tenant|tools)"
    r"|.*[a-z](?:Id|ID)|metadata"
)
_SQL = re.compile(
    r"(?is)\s*(?:select\b.*\bfrom|insert into|update \S+ set|delete from|with \S+ as)\b"
)

Values = Mapping[str, Any]


def is_identifier(key: str) -> bool:
    """Return whether a key is bookkeeping, such as `id`, `user_id`, `created_at` or `tenant`."""
    return bool(_IDENTIFIER.fullmatch(str(key)))


def is_sql(text: str) -> bool:
    """Return whether a text is a statement in SQL."""
    return bool(_SQL.match(text))


def may_answer(key: str) -> bool:
    """Return whether a key could hold an output. An id cannot, but for one such as `label_id`."""
    if key in (*CONTEXT_KEYS, "source", "reasoning", "aliases"):
        return False
    return str(key).startswith(("tag", *_GOLD_KEYS)) or not is_identifier(key)


def nested_inputs(values: Values) -> Values | None:
    """Return the `inputs` of an example in LangSmith's layout, or `None` for any other."""
    inputs = values.get("inputs")
    return inputs if isinstance(inputs, Mapping) and not _first_key(values, QUESTION_KEYS) else None


def input_keys_in(values: Values, *, is_example: bool = True) -> list[str]:
    """Return the keys of the input: a usual one, else a conversation's, else the only text's.

    Args:
        values: An example, or a prompt's variables.
        is_example: Whether they are an example, and so hold an output too.
    """
    values = {key: content_text(value) for key, value in values.items()}
    usual = _first_key(values, QUESTION_KEYS)
    if usual == "input" and not is_blank(values.get("instruction")):
        return ["instruction"] if is_blank(values["input"]) else ["instruction", "input"]
    if usual == "query" and is_example:
        return _query_or_its_request(values)
    if usual:
        return [usual]
    texts = _text_keys(values)
    not_asked = (*_HISTORY_KEYS, *CONTEXT_KEYS, *ANSWER_KEYS, *_GOLD_KEYS)
    chats = {key: read_turns(value) for key, value in values.items() if key not in not_asked}
    chats = {key: turns for key, turns in chats.items() if any(t.speaker == USER for t in turns)}
    if chats:
        key = "messages" if "messages" in chats else next(iter(chats))
        last, untagged = chats[key][-1], [each for each in texts if each not in TAG_KEYS]
        # Among a prompt's variables, messages that have had their reply are the history.
        if untagged and not is_example and last.speaker == ASSISTANT and not last.is_call:
            return _only(untagged)
        return [key] if key == "messages" or len(chats) == 1 else []
    return _the_text(values, texts) or (["messages"] if "messages" in values else [])


def compared_text(
    values: Values, input_keys: Sequence[str] | None, *, is_example: bool = True
) -> str:
    """Return the values of `input_keys`, else the evident input. Of messages, the user's last."""
    if inputs := nested_inputs(values):
        values, is_example = ({**values, **inputs} if input_keys else inputs), False
    keys = input_keys or input_keys_in(values, is_example=is_example)
    if list(keys) == ALL_KEYS:
        keys = sorted(key for key in values if not is_identifier(key))
    if not keys:
        raise ValueError(
            f"Cannot tell which text to compare among the keys {list(values)}. Name it with "
            "input_keys=[...] (for a command, --input-key), or call it 'question' or 'input'."
        )
    if missing := [key for key in keys if key not in values and value_at(values, key) is None]:
        raise ValueError(
            f"input_keys names {missing}, but the keys found are {list(values)}. "
            "Supply those keys, or change input_keys."
        )
    return checked_question(" ".join(_compared(values, key, is_example) for key in keys))


def checked_question(text: str) -> str:
    """Return `text`, unless it is too long to be a question."""
    if len(text) > MAX_QUESTION_CHARACTERS:
        raise ValueError(
            f"The question has {len(text):,} characters and the limit is "
            f"{MAX_QUESTION_CHARACTERS:,}. Put long material under another key, such as 'context'."
        )
    return text


def input_turns(values: Values, key: str, *, is_example: bool) -> list[Turn]:
    """Return the conversation under `key`. Where it is a whole example, up to its last reply."""
    turns = read_turns(value_at(values, key))
    if turns and is_example and not any(may_answer(other) for other in values if other != key):
        good = [n for n, turn in enumerate(turns) if turn.speaker == ASSISTANT and not turn.is_bad]
        asks = (n for n, turn in enumerate(turns) if good and n > good[-1] and turn.speaker == USER)
        return turns[: next(asks, None)]
    return turns


def _compared(values: Values, key: str, is_example: bool) -> str:
    value = content_text(value_at(values, key))
    if turns := input_turns(values, key, is_example=is_example):
        return turns[0].text if len(turns) == 1 else split_at_question(turns)[1]
    if (stray := unread_message(value, is_chat=key in CHAT_KEYS)) is not None:
        raise ValueError(
            f"Cannot read {stray!r:.80} in {key!r} as a message. Give it a content and a role "
            "such as 'user', 'assistant', 'system' or 'tool'."
        )
    return "" if is_blank(value) else json_text(value)


def _query_or_its_request(values: Values) -> list[str]:
    """A `query` is what a user asks, or else the SQL that answers the text beside it."""
    others = [key for key in _text_keys(values) if key not in ("query", *TAG_KEYS, *CONTEXT_KEYS)]
    if not others or values.keys() & {*ANSWER_KEYS, *OUTPUT_KEYS} - {"query"}:
        return ["query"]
    named, is_query = [key for key in others if key in _TEXT_KEYS], is_sql(str(values["query"]))
    if named and is_query:
        return _only(named)
    return [] if named or is_query else ["query"]


def _the_text(values: Values, texts: list[str]) -> list[str]:
    """Return the one text that can be the input, if no other could as well."""
    free = [key for key in texts if key not in (*TAG_KEYS, "context", "choices", "system")]
    # Beside a `target`, the `source` is no tag but what to translate.
    has_gold = values.keys() & {*ANSWER_KEYS, *_GOLD_KEYS, *REASONING_KEYS, "category"} - {"target"}
    unproduced = [key for key in free if key not in _PRODUCT_KEYS]
    if named := _only([key for key in free if key in _TEXT_KEYS]):
        return named if has_gold or set(unproduced) <= {*named, "instruction"} else []
    # One word beside dicts that hold sentences is their title.
    if len(free) == 1 and not has_gold and re.fullmatch(r"[!-~]+", values[free[0]]):
        lists = [value for _, value in _described(values) if isinstance(value, list)]
        fields = (
            v for each in lists for item in each if isinstance(item, dict) for v in item.values()
        )
        if any(isinstance(field, str) and " " in field for field in fields):
            return []
    if unproduced == ["instruction"] or (len(free) == 1 and (has_gold or free == texts)):
        return unproduced or free
    # A tag or an output is the input only where no list or dict could hold it.
    if any(v and isinstance(v, list | dict) for k, v in _described(values)):
        return []
    return _only(texts or [k for k, v in _described(values) if isinstance(v, str)])


def _described(values: Values) -> list[tuple[str, Any]]:
    kept = (key for key in values if not is_identifier(key) and key not in _HISTORY_KEYS)
    return [(key, values[key]) for key in kept if isinstance(values[key], str | list | dict)]


def _text_keys(values: Values) -> list[str]:
    gold = (*ANSWER_KEYS, *_GOLD_KEYS, *REASONING_KEYS)
    texts = [key for key, value in _described(values) if isinstance(value, str) and key not in gold]
    return [key for key in texts if values[key].strip()] or texts


def _first_key(values: Values, keys: Sequence[str]) -> str | None:
    given = (k for k in keys if isinstance(values.get(k), str) or not is_blank(values.get(k)))
    return next(given, None)


def _only(keys: list[str]) -> list[str]:
    return keys if len(keys) == 1 else []
