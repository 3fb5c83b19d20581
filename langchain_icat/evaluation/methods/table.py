"""The methods that an evaluation can compare, one row each."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

from langchain_icat.chains.prompt_builder import Template
from langchain_icat.datasets import EvaluationQuestion
from langchain_icat.datasets.sources import Source
from langchain_icat.evaluation.methods import baselines
from langchain_icat.evaluation.methods.baselines import Example
from langchain_icat.evaluation.methods.experiment import Experiment, ExperimentOptions
from langchain_icat.records import ScoredExample
from langchain_icat.scoring.leaks import other_questions
from langchain_icat.selectors.base import StoreSelector
from langchain_icat.selectors.cosine import KNNExampleSelector, MMRExampleSelector
from langchain_icat.selectors.ftd import FTDExampleSelector
from langchain_icat.selectors.random import RandomExampleSelector
from langchain_icat.selectors.static import StaticExampleSelector
from langchain_icat.selectors.tuned import TunedExampleSelector

# Auto-CoT clusters at most so many of the target's questions.
_MAX_CLUSTERED = 1000

# Has the model reason about questions by zero-shot CoT, and returns what it wrote as examples.
Reasoner = Callable[[Sequence[EvaluationQuestion]], list[Example]]
# Returns the examples for a question's text.
Selection = Callable[[str], list[ScoredExample]]
SelectionFactory = Callable[[Experiment, str, Reasoner], Selection]


@dataclass(frozen=True)
class Method:
    """Where a method's examples come from, and its prompt if that is not ICAT's."""

    selection: SelectionFactory
    prompt: Template | None = None
    is_grounded: bool = False


def _fixed(examples: Iterable[Example]) -> Selection:
    return partial(other_questions, [ScoredExample(example, None) for example in examples])


def _demonstrating(style: Callable[[Example], Example]) -> SelectionFactory:
    return lambda experiment, *_: _fixed(map(style, experiment.demonstrations))


def _selecting(
    kind: type[StoreSelector], options: Callable[[Experiment], dict[str, Any]] = lambda _: {}
) -> SelectionFactory:
    def make(experiment: Experiment, name: str, _: Reasoner) -> Selection:
        selector = experiment.selector(kind, name, exclude_question=True, **options(experiment))
        if isinstance(selector, TunedExampleSelector):
            selector.tune()

        def select(question: str, count: int = experiment.k) -> list[ScoredExample]:
            found = selector.select_with_scores(question, k=count)
            kept = other_questions(found, question)
            is_enough = len(kept) >= experiment.k or len(found) < count
            return kept[: experiment.k] if is_enough else select(question, 2 * count)

        # Indexing happens here, where it is not counted as the first question's time.
        select(experiment.sample[0].question)
        return select

    return make


def _auto_cot(experiment: Experiment, name: str, reason: Reasoner) -> Selection:
    questions = experiment.questions[-_MAX_CLUSTERED:]
    texts = [question.question for question in questions]
    central = baselines.cluster_representatives(
        texts, experiment.k, experiment.encoder(name), experiment.seed
    )
    return _fixed(reason([questions[index] for index in central]))


METHODS = {
    "few-shot": Method(_demonstrating(baselines.without_reasoning), baselines.DIRECT_PROMPT),
    "zero-shot-cot": Method(lambda *_: _fixed([]), baselines.ZERO_SHOT_PROMPT),
    "few-shot-cot": Method(_demonstrating(baselines.as_chain_of_thought), baselines.COT_PROMPT),
    "self-ask": Method(_demonstrating(baselines.as_self_ask), baselines.SELF_ASK_PROMPT),
    "auto-cot": Method(_auto_cot, baselines.COT_PROMPT),
    "static-random": Method(
        _selecting(RandomExampleSelector, lambda d: {"seed": d.seed, "per_question": False})
    ),
    "static": Method(
        _selecting(
            StaticExampleSelector, lambda d: {"questions": [q.question for q in d.questions]}
        )
    ),
    "random": Method(_selecting(RandomExampleSelector, lambda d: {"seed": d.seed})),
    "knn": Method(_selecting(KNNExampleSelector)),
    "mmr": Method(_selecting(MMRExampleSelector)),
    "ftd": Method(_selecting(FTDExampleSelector)),
    "tuned": Method(_selecting(TunedExampleSelector, lambda d: {"seed": d.seed})),
    "grounded": Method(_selecting(FTDExampleSelector), is_grounded=True),
}


def checked_experiment(target: Source | None, **options: Unpack[ExperimentOptions]) -> Experiment:
    """Return an experiment, unless a method does not exist or the target cannot serve it."""
    experiment = Experiment(target, **options)
    unknown = [name for name in [*experiment.methods, *experiment.encoders] if name not in METHODS]
    if unknown or not experiment.methods:
        raise ValueError(
            f"There is no method {(unknown or [''])[0]!r}. Choose among {', '.join(METHODS)}."
        )
    for name in experiment.methods:
        if METHODS[name].is_grounded and not any(q.passages for q in experiment.sample):
            raise ValueError(
                f"The method {name!r} retrieves from each question's passages, and the target has "
                "none. Use a file with passages, or leave the method out."
            )
    return experiment
