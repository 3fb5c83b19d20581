"""The paper's sampling settings, as far as a model takes them, under its provider's names."""

import re
from typing import Any

from pydantic import BaseModel

from langchain_icat.chains.huggingface import adapt_pipeline, text_pipeline
from langchain_icat.chains.model_wrappers import Model

_TEMPERATURE = 0.3
_PENALTIES = {"frequency_penalty": 0.8, "presence_penalty": 0.6}
_TOKEN_LIMIT = 900
_TOKEN_LIMIT_NAMES = ("max_tokens", "max_output_tokens", "num_predict", "max_new_tokens")
# A client's `profile` lacks retired models, and any that is reached through a gateway or Azure.
_OPENAI_REASONER = re.compile(r"(?<![a-z\d])(?:o[1-9]|gpt-[5-9])(?![a-z\d])(?!\S*chat)")
_FIXED_TEMPERATURE = re.compile(r"claude-[a-z]+-(?:[5-9]|4[-.][7-9])")
_NO_PENALTIES = re.compile(r"gemini-(?!1\.|2\.0)|grok-(?:3-mini|[4-9])")


def with_paper_settings(model: Model) -> Model:
    """Return a copy of a model with as many of the settings as it takes."""
    if text_pipeline(model) is not None:
        generation = {
            "do_sample": True,
            "temperature": _TEMPERATURE,
            "max_new_tokens": _TOKEN_LIMIT,
        }
        return adapt_pipeline(model).bind(pipeline_kwargs=generation)
    if not isinstance(model, BaseModel) or "temperature" not in type(model).model_fields:
        raise ValueError(
            f"paper_sampling=True finds no temperature to set on {type(model).__name__}. Leave it "
            f"out and set the model itself to temperature {_TEMPERATURE} and {_TOKEN_LIMIT} tokens."
        )
    settings = _taken(model)
    known = {name: value for name, value in settings.items() if name in type(model).model_fields}
    return model.model_copy(update=known)


def _taken(model: Model) -> dict[str, Any]:
    fields = vars(model)
    names = (fields.get(key) for key in ("model_name", "model", "model_id", "deployment_name"))
    name = " ".join(each.lower() for each in names if isinstance(each, str))
    profile, thinking, reasoning = (
        value if isinstance(value := fields.get(key), dict) else {}
        for key in ("profile", "thinking", "reasoning")
    )
    is_reasoner = bool(_OPENAI_REASONER.search(name))
    effort = fields.get("reasoning_effort") or reasoning.get("effort")
    has_fixed_temperature = (
        profile.get("temperature") is False
        or _FIXED_TEMPERATURE.search(name)
        or (is_reasoner and effort != "none")
        or thinking.get("type", "disabled") != "disabled"
    )
    # ChatOpenAI has the fields even where it will call the Responses API, which refuses them.
    uses_responses = getattr(model, "_use_responses_api", None)
    refuses_penalties = (
        has_fixed_temperature
        or is_reasoner
        or profile.get("reasoning_output")
        or _NO_PENALTIES.search(name)
        or (uses_responses and uses_responses({}))
    )
    # Anthropic refuses a limit that the budget for thinking would use up.
    has_room = thinking.get("budget_tokens", 0) < _TOKEN_LIMIT
    return {
        **dict.fromkeys(_TOKEN_LIMIT_NAMES if has_room else (), _TOKEN_LIMIT),
        **({} if has_fixed_temperature else {"temperature": _TEMPERATURE}),
        **({} if refuses_penalties else _PENALTIES),
    }
