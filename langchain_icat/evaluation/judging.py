"""Score trials. It happens in the caller's thread, where a metric's database is open."""

import time
from typing import Any

from langchain_core.runnables.config import set_config_context

from langchain_icat.evaluation.apps.changes import fingerprint
from langchain_icat.evaluation.apps.outputs import output_text
from langchain_icat.evaluation.observer import Observer
from langchain_icat.evaluation.trials import Trial
from langchain_icat.journal.run_folder import Log
from langchain_icat.journal.saved_values import digest
from langchain_icat.scoring.cases import Case
from langchain_icat.scoring.metrics import Metric, MetricError

# A score that took longer is worth keeping. A quicker one is safer to work out again.
_COSTLY_SECONDS = 0.25
_FAILURES_TO_GIVE_UP = 10


class Judge:
    """Applies a metric, and keeps its scores in a log."""

    def __init__(self, metric: Metric, scores: Log) -> None:
        self._metric = metric
        self._scores = scores
        self._code = digest(fingerprint(metric.function)) if metric.function else metric.name
        self._has_scored = False
        self._failures: list[BaseException] = []

    def again(self, trial: Trial, case: Case) -> Trial | None:
        """Score a saved trial, or return `None` if that takes an output that was not kept."""
        if trial.status != "answered":
            return trial
        output = trial.saved_output()
        saved = self._scores.get(trial.key)
        if saved and saved["metric"] == self._code and (saved["is_costly"] or not output):
            self._has_scored = True
            return trial.model_copy(update={"score": saved["score"]})
        return self.score(trial, case, output[0]) if output else None

    def score(self, trial: Trial, case: Case, output: Any) -> Trial:
        """Score an output. If the metric raises on it, the trial counts as an error."""
        if trial.status != "answered":
            return trial
        observer, start = Observer(), time.perf_counter()
        try:
            scored = output if self._metric.function else output_text(output, case)
            # The observer hears whether the metric asks a model.
            with set_config_context(observer.config) as context:
                score = context.run(self._metric, case, scored)
        except MetricError as error:
            self._failures.append(error.__cause__ or error)
            problem = str(error)
        else:
            is_costly = bool(observer.usages) or time.perf_counter() - start > _COSTLY_SECONDS
            self._keep(trial.key, {"score": score, "metric": self._code, "is_costly": is_costly})
            return trial.model_copy(update={"score": score})
        if len(self._failures) >= _FAILURES_TO_GIVE_UP:
            self.check()
        return trial.model_copy(update={"status": "error", "problem": problem})

    def check(self) -> None:
        """Raise the metric's own error if it has done nothing but raise."""
        if self._failures and not self._has_scored:
            raise self._failures[0]

    def _keep(self, key: str, record: dict[str, Any]) -> None:
        self._has_scored = True
        if self._scores.get(key) != {"key": key, **record}:
            self._scores.add(key, record)
