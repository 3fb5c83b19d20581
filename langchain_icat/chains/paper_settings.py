"""The paper's sampling settings, under each provider's names."""

from typing import Any

from pydantic import BaseModel

from langchain_icat.chains.huggingface import adapt_pipeline, text_pipeline
from langchain_icat.chains.model_wrappers import Model

_TEMPERATURE = 0.3
_PENALTIES = {"frequency_penalty": 0.8, "presence_penalty": 0.6}
_TOKEN_LIMIT = 900
_TOKEN_LIMIT_NAMES = ("max_tokens", "max_output_tokens", "num_predict", "max_new_tokens")


def with_paper_settings(model: Model) -> Model:
    """Return a copy of a model with as many of the settings as its provider takes."""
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
    settings: dict[str, Any] = dict.fromkeys(_TOKEN_LIMIT_NAMES, _TOKEN_LIMIT)
    settings |= {"temperature": _TEMPERATURE, **(_PENALTIES if _takes_penalties(model) else {})}
    known = {name: value for name, value in settings.items() if name in type(model).model_fields}
    return model.model_copy(update=known)


def _takes_penalties(model: Model) -> bool:
    # ChatOpenAI has the fields even where it will call the Responses API, which refuses them.
    uses_responses = getattr(model, "_use_responses_api", None)
    return not (uses_responses and uses_responses({}))
