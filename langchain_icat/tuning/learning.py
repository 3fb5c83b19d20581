"""Learn a tuning from a pool, and keep only what beats a cosine lookup on held-out examples."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from langchain_icat.tuning.features import Floats, Mask, Positions, unit
from langchain_icat.tuning.model import BY_COSINE, BY_FORM, UNTUNED, Tuning, pool_digest
from langchain_icat.tuning.regression import fit
from langchain_icat.tuning.sample import FEWEST_ANCHORS, Sample
from langchain_icat.tuning.trial import Trial, leads

# How far an example's form leans to what its input predicts, which evens out its accidents.
_LEANING = 0.4
# The share of the way from chance to perfect that labels must be predicted, or they are noise.
_LEAST_SKILL = 0.15
# In cosine of forms. The answers of an FAQ gain up to 0.02, and queries and plans over 0.06.
_LEAST_FORM_LEAD = 0.035


def learn(
    ids: Sequence[str], pool: Sample, moments: Callable[[Positions], Floats | None]
) -> Tuning:
    """Return a tuning for a pool.

    Args:
        ids: The examples' ids, which must be in order.
        pool: The examples.
        moments: Gives the moments of the examples at some positions, if the encoder has any.
    """
    digest = pool_digest(ids)[:8]
    reason = f"Tuning needs {FEWEST_ANCHORS} different examples with outputs, so KNN selects."
    nowhere = np.full(len(ids), BY_COSINE)
    by_knn = replace(
        UNTUNED,
        report=replace(UNTUNED.report, reason=reason, examples=len(ids), pool=digest),
        ids=np.array(ids, dtype=np.bytes_),
        labels=nowhere,
        places=nowhere,
        forms=np.zeros((len(ids), 0), dtype=np.float32),
    )
    if not pool.is_enough:
        return by_knn

    labels, forms, anchors = pool.label_places(), pool.forms, pool.anchors
    axes, is_label = forms.shape[1], pool.label_columns(labels)
    regression, left_out, norms = fit(
        pool.inputs(anchors, moments(anchors) if axes else None),
        np.hstack([forms[anchors], is_label], dtype=np.float32),
        pool.groups,
        pool.label_share,
        pool.spread,
    )
    norms = norms[axes:] / (np.median(norms[axes:]) if is_label.size else 1)
    trial = Trial(pool, left_out)
    fitted = replace(by_knn, places=labels, forms=forms, label_norms=norms, regression=regression)
    fitted = replace(fitted, calibration=trial.calibration(fitted))
    by_label = _with_labels(fitted, pool, trial, left_out[:, axes:] / norms)
    are_noise = labels.max() < 1 or not by_label.calibration.trust
    concluded = (
        uses for case, uses in zip(pool.cases, pool.label_uses, strict=True) if case.reasoning
    )
    if are_noise and pool.are_conclusions_labels and any(concluded):
        # A yes or a no tells nothing, but the reasoning before it may.
        again = learn(ids, replace(pool, are_conclusions_labels=False), moments)
        return replace(again, calibration=again.calibration._replace(trust=0))
    tuning = _with_forms(by_label, pool, trial)

    report = trial.report(tuning)
    if report.winner == "knn":
        return replace(by_knn, report=report, calibration=tuning.calibration)
    # After the trial, since a held-out example has had a part in its neighbours' predictions.
    forms = forms.copy()
    forms[anchors] = unit(forms[anchors] + _LEANING * unit(left_out[:, :axes]))
    # As it will be read from a store, so that all who use it choose alike.
    return Tuning.from_bytes(replace(tuning, report=report, forms=forms).to_bytes())


def _with_labels(fitted: Tuning, pool: Sample, trial: Trial, scores: Floats) -> Tuning:
    """Place examples by their labels, where the inputs tell those as well as KNN does."""
    labels = fitted.places
    without = replace(fitted, places=np.full_like(labels, BY_COSINE))
    asked = trial.among(labels >= 0)
    if len(asked) < FEWEST_ANCHORS or labels.max() < 1:
        return without
    right = labels[[each.position for each in asked]]
    tuned = right == [each.scores(fitted).label_logits(each.allowed).argmax() for each in asked]
    knn = right == [each.scores(fitted).label_closeness(each.allowed).argmax() for each in asked]
    chance = np.square(np.bincount(right) / len(right)).sum()
    if max(tuned.mean(), knn.mean()) - chance < _LEAST_SKILL * (1 - chance):
        return replace(without, calibration=fitted.calibration._replace(trust=0))
    if leads(knn, tuned, errors=1):
        return without
    # One input with two labels may be a correction, or two tenants' differing views.
    outputs = Counter(text for text, _ in {(case.text, case.output) for case in pool.cases})
    is_disputed = np.array([outputs[case.text] > 1 for case in pool.cases])
    labels = np.where(is_disputed | pool.dissenters(labels, scores), BY_COSINE, labels)
    return replace(fitted, labels=labels, places=labels)


def _with_forms(by_label: Tuning, pool: Sample, trial: Trial) -> Tuning:
    """Place examples by their forms, where that beats both their labels and KNN."""
    if not by_label.forms.size:
        return by_label

    def placing(is_by_form: Mask) -> Tuning:
        return replace(by_label, places=np.where(is_by_form, BY_FORM, by_label.places))

    everything = placing(pool.has_form)
    has_label = (pool.label_uses > 0) & (by_label.labels.max() >= 0)
    # Labels that are made of parts, such as a tool and its arguments, may teach each other.
    asked = trial.among(pool.has_form & has_label)
    if leads(trial.firsts(everything, asked), trial.firsts(by_label, asked), errors=2):
        is_by_form = pool.has_form
    else:
        is_by_form = pool.has_form & ~has_label
        asked = trial.among(is_by_form)
        is_ahead = leads(trial.firsts(everything, asked), trial.firsts(None, asked), errors=1)
        if not is_ahead or trial.form_lead(placing(is_by_form), asked) < _LEAST_FORM_LEAD:
            return by_label
    # So may rare kinds and common ones. If not, the common ones would drown the rare.
    asked = trial.among(is_by_form & pool.is_rare & (pool.kind_uses > 1), rare=True)
    if asked and not leads(trial.firsts(everything, asked), trial.firsts(None, asked), errors=0.5):
        is_by_form = is_by_form & ~pool.is_rare
    return placing(is_by_form)
