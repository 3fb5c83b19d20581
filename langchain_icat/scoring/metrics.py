"""A metric, built in or the user's own: a score for one output, where more is better."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

from langchain_icat.scoring.cases import Case
from langchain_icat.scoring.verdicts import score

MetricOption = str | Callable[[dict[str, Any], Any], Any]

# Each name's field in `Scores`.
BUILT_IN = {"accuracy": "correct", "exact_match": "exact_match", "cover_em": "cover_em", "f1": "f1"}
_SHORT_NAMES = {
    "auto": "accuracy",
    "exact": "exact_match",
    "em": "exact_match",
    "cover": "cover_em",
}


class MetricError(ValueError):
    """An output could not be scored. If the user's metric raised, its own error is the cause."""


@dataclass(frozen=True)
class Metric:
    """A built-in metric's name, or the user's function and its name."""

    name: str
    function: Callable[[dict[str, Any], Any], Any] | None = None

    def __call__(self, case: Case, output: Any) -> float:
        """Return an output's score. A built-in metric takes the answer's text."""
        if self.function is None:
            return float(getattr(score(output, case.gold), BUILT_IN[self.name]))
        try:
            value = self.function({**case.outputs, **case.row}, output)
        except Exception as error:
            raise MetricError(f"The metric raised {type(error).__name__}: {error}") from error
        # NumPy's and torch's scalars.
        value = value.item() if getattr(value, "shape", None) == () else value
        if not isinstance(value, Real | Decimal) or not math.isfinite(value):
            raise TypeError(
                f"The metric returned {value!r:.60} for {case.gold.question!r:.60}. It must "
                "return True, False or a finite number."
            )
        return float(value)


def read_metric(option: MetricOption | None) -> Metric:
    """Return the metric that the option `metric` gives."""
    if callable(option):
        name = getattr(option, "__name__", "")
        return Metric(name if name.isidentifier() else "score", option)
    name = str("accuracy" if option is None else option).strip().lower().replace("-", "_")
    name = _SHORT_NAMES.get(name, name)
    if name not in BUILT_IN:
        raise ValueError(
            f"There is no metric {option!r}. Choose among {', '.join(BUILT_IN)}, or give a "
            "function of a case and an output."
        )
    return Metric(name)
