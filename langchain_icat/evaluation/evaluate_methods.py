"""Run an evaluation, or say what it would cost."""

import json
import os
from pathlib import Path
from typing import Any, Unpack

from langchain_core.runnables import RunnableLambda

from langchain_icat.chains.conversation import Conversation
from langchain_icat.chains.factory import prepare_model
from langchain_icat.chains.huggingface import text_pipeline
from langchain_icat.chains.model_wrappers import Model
from langchain_icat.datasets.sources import Source
from langchain_icat.evaluation.experiment import Experiment, ExperimentOptions
from langchain_icat.evaluation.methods import check_methods
from langchain_icat.evaluation.report import render_report
from langchain_icat.evaluation.summary import summarise
from langchain_icat.evaluation.trials import Trials
from langchain_icat.journal.model_settings import model_settings
from langchain_icat.journal.run_folder import Log, claimed
from langchain_icat.options import estimate_tokens, whole_number


def evaluate(
    target: Source,
    model: Model,
    *,
    out: str | os.PathLike[str],
    concurrency: int = 4,
    paper_sampling: bool = False,
    **options: Unpack[ExperimentOptions],
) -> dict[str, Any]:
    """Put the same sample of questions to each method, and return the figures.

    Each reply is saved under `out` as it arrives. The same call resumes an interrupted run, and
    retries the requests that failed. `out` also gets `summary.json` and `report.html`.

    ```python
    summary = evaluate("svamp", model, pool="aqua", methods=["ftd", "knn"], limit=200, out="run")
    summary["methods"]["ftd"]["accuracy"]
    ```

    Args:
        target: Questions with answers: a name, a file or dicts, as for `load_examples`.
        model: Any model that `create_icat_chain` takes.
        out: The run's folder.
        concurrency: The most requests at a time.
        paper_sampling: Set the paper's temperature, penalties and token limit on the model.
        **options: `pool`, the examples to select from; `methods`, by name; `limit` and `seed`,
            which decide the sample; `k`; the target's `split` and `columns`; `encoders`, by
            method; and `demonstrations`, your own for the few-shot baselines.

    Raises:
        ValueError: If `out` holds a run with other settings.
    """
    concurrency = whole_number(concurrency, "concurrency", 1)
    prepared = prepare_model(model, paper_sampling)
    if text_pipeline(model) is not None:
        # Threads would only take turns at one local model, and each be timed for all.
        concurrency = 1
    experiment = Experiment(target, **options)
    check_methods(experiment)
    folder = Path(out).expanduser()
    settings = {
        **experiment.settings,
        "model": model_settings(model),
        "paper_sampling": paper_sampling,
    }
    with claimed(folder, settings):
        logs = Log(folder / "requests.jsonl"), Log(folder / "results.jsonl")
        trials = Trials(experiment, prepared, *logs).run(concurrency)
        summary = {"model": settings["model"][0]["name"], **summarise(experiment, trials)}
        (folder / "summary.json").write_text(json.dumps(summary, indent=2), encoding="ascii")
        page = render_report(experiment, trials, summary)
        (folder / "report.html").write_text(page, encoding="utf-8", errors="replace")
    return summary


def estimate_cost(target: Source, **options: Unpack[ExperimentOptions]) -> dict[str, Any]:
    """Return the requests and prompt tokens of a whole run, without calling a model.

    The arguments are those of `evaluate`. Tokens are counted at four bytes each. What depends on
    the replies comes on top: follow-ups, auto-CoT's reasoning, and grounded steps past the first.
    """
    experiment = Experiment(target, **options)
    check_methods(experiment)
    methods = {}
    for name in list(experiment.methods):
        experiment.methods = [name]
        methods[name] = _method_cost(experiment)
    totals = {key: sum(m[key] for m in methods.values()) for key in ("requests", "prompt_tokens")}
    return {"n": len(experiment.sample), **totals, "methods": methods}


def _method_cost(experiment: Experiment) -> dict[str, int]:
    sizes = []

    def count(prompt: Conversation) -> str:
        sizes.append(estimate_tokens(prompt.to_string()))
        return "[Final Answer]: unknown"

    Trials(experiment, RunnableLambda(count), Log(), Log()).run(
        1, f"Counting {experiment.methods[0]}"
    )
    return {"requests": len(sizes), "prompt_tokens": sum(sizes)}
