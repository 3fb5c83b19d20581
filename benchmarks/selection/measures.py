"""Each measure returns a table: {row: {column: figures}}. Shares are in per cent."""

import random
import time
import tracemalloc

import numpy as np
from scipy.stats import mannwhitneyu

from benchmarks.selection import tasks
from benchmarks.selection.encoding import MeanEmbeddings
from langchain_icat import FTDExampleSelector, KNNExampleSelector, TunedExampleSelector

K = 6
SURE = 0.9
_WRONG_SHARE = 0.05
_DRAWS = 5


def hits(selector, pool, questions):
    """Return for each question whether the first example has its structure, and whether any has."""
    structures, rows = {case.question: case.structure for case in pool}, []
    for case in questions:
        chosen = selector.select_examples({"question": case.question})
        right = [structures[example["question"]] == case.structure for example in chosen]
        rows.append([right[0], any(right)])
    return 100 * np.array(rows)


def contest(pool, questions, encoder):
    """Return each selector's `hits`."""
    encoder.encode([case.question for case in pool + questions])
    tuned = _tuned(pool, encoder)
    selectors = {
        "KNN": KNNExampleSelector(tuned.store, k=K),
        "FTD": FTDExampleSelector(tuned.store, k=K),
        "Tuned": tuned,
        "Tuned, on Embeddings": _tuned(pool, MeanEmbeddings(encoder)),
    }
    return {name: hits(selector, pool, questions) for name, selector in selectors.items()}


def quality(data, encoder, names, development=False):
    """The selectors on each task, and the 95% margin of the paired lead of the first example."""
    table = {}
    for name in names:
        task = tasks.load_task(name, data)
        rounds = task.development_rounds() if development else [task]
        results = [contest(each.pool, each.reported, encoder) for each in rounds]
        joined = {key: np.concatenate([each[key] for each in results]) for key in results[0]}
        leads = joined["Tuned"][:, 0] - joined["KNN"][:, 0]
        table[f"{name} ({len(task.pool):,}; {len(leads):,})"] = {
            **{key: each.mean(axis=0) for key, each in joined.items()},
            "Lead / margin": [leads.mean(), 1.96 * leads.std(ddof=1) / np.sqrt(len(leads))],
        }
    return _with_means(table, joined)


def starter(data, encoder):
    """Whether the chain's default pool gives public questions examples of their own kind."""
    pool, table = tasks.by_kind("starter"), {}
    for name, path in tasks.SETS.items():
        results = contest(pool, tasks.by_kind(data / path)[:100], encoder)
        table[name] = {key: each.mean(axis=0) for key, each in results.items()}
    return _with_means(table, results)


def hard_cases(data, encoder):
    """Pools on which a learned selector is likely to fall behind KNN."""
    train, test = tasks.banking(data)
    labels = sorted({case.answer for case in train})
    random.Random(0).shuffle(labels)

    def of(start, stop, count=None, cases=train):
        return tasks.at_most(
            count or len(cases), [c for c in cases if c.answer in labels[start:stop]]
        )

    def asking(start, stop):
        return of(start, stop, cases=test)[:500]

    others = [case._replace(answer="other", structure="other") for case in of(10, None)[:570]]
    bare = [case._replace(answer="") for case in of(38, None, 10)]
    cases = {
        "30 labels of 2 beside 29 of 140": (of(0, 29, 140) + of(29, 59, 2), [], asking(29, 59)),
        "10 labels of 3 beside 570 of `other`": (others + of(0, 10, 3), [], asking(0, 10)),
        "One example for each answer": (of(0, None, 1), [], asking(0, None)),
        "15 labels added after tuning on 50": (of(0, 5, 10), of(5, 20, 30), asking(5, 20)),
        "Half the labels without outputs": (of(0, 38, 10) + bare, [], asking(0, None)),
        "12 examples": (of(0, 4, 3), [], asking(0, 4)),
    }
    pool, questions = tasks.borrowed(data)
    cases["FinQA on a pool of other sets"] = pool, [], questions
    table = {}
    for name, (pool, later, questions) in cases.items():
        encoder.encode([case.question for case in pool + later + questions])
        tuned = _tuned(pool, encoder)
        tuned.store.add_examples(case.example() for case in later)
        selectors = {"KNN": KNNExampleSelector(tuned.store, k=K), "Tuned": tuned}
        table[name] = {
            key: hits(each, pool + later, questions).mean(axis=0) for key, each in selectors.items()
        }
    return table


def predictions(data, encoder):
    """How often `predict` is right and sure, and how well messages out of scope are told."""
    table = {}
    for name in tasks.LABELS:
        task = tasks.load_task(name, data)
        encoder.encode([case.question for case in task.pool + task.reported])
        selector = _tuned(task.pool, encoder)
        guesses = [selector.predict(case.question) for case in task.reported]
        right = np.array(
            [g.output == c.answer for g, c in zip(guesses, task.reported, strict=True)]
        )
        confidences = np.array([guess.confidence for guess in guesses])
        table[name] = {
            "Right": [100 * right.mean()],
            "Mean confidence": [100 * confidences.mean()],
            "Sure": [100 * (confidences >= SURE).mean()],
            "Right when sure": [100 * right[confidences >= SURE].mean()],
        }
    pool, asked = tasks.sofmattress(data)
    tuned = _tuned(pool, encoder)
    knn = KNNExampleSelector(tuned.store)
    in_scope = np.array([case.answer != tasks.OUT_OF_SCOPE for case in asked])
    signs = (
        lambda text: tuned.predict(text).familiarity,
        lambda text: -tuned.select_with_scores(text)[0].distance,
        lambda text: -knn.select_with_scores(text)[0].distance,
    )
    scores = (np.array([sign(case.question) for case in asked]) for sign in signs)
    column = "AUROC of familiarity / tuned distance / cosine"
    table["sofmattress"][column] = [auroc(each[in_scope], each[~in_scope]) for each in scores]
    return table


def auroc(higher, lower):
    """Return the chance that one of `higher` is above one of `lower`."""
    return 100 * mannwhitneyu(higher, lower).statistic / (len(higher) * len(lower))


def audits(data, encoder):
    """With some labels made wrong, how many of as many suspects are those, beside cleanlab."""
    from cleanlab.rank import get_label_quality_scores
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict

    table = {}
    for name in list(tasks.LABELS)[:4]:
        pool, found = tasks.load_task(name, data).pool, []
        vectors = np.array(MeanEmbeddings(encoder).embed_documents([c.question for c in pool]))
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        for draw in range(_DRAWS):
            spoilt, wrong = _spoilt(pool, random.Random(draw))
            selector = _tuned(spoilt, encoder)
            positions = {each: position for position, each in enumerate(selector.store.ids())}
            ours = [positions[f.ids[0]] for f in selector.audit() if f.kind == "suspect"]
            given = np.unique([case.answer for case in spoilt], return_inverse=True)[1]
            model = LogisticRegression(C=10, max_iter=300)
            chances = cross_val_predict(model, vectors, given, cv=5, method="predict_proba")
            theirs = np.argsort(get_label_quality_scores(given, chances)).tolist()
            found.append([len(wrong & {*each[: len(wrong)]}) for each in (ours, theirs)])
        shares = 100 * np.mean(found, axis=0) / len(wrong)
        table[name] = {"Our audit": shares[:1], "cleanlab": shares[1:]}
    return table


def costs(data, encoder):
    """What tuning and an audit cost on Banking77, with every text encoded beforehand."""
    train, table = tasks.banking(data)[0], {}
    for size in (1000, 10_000):
        selector = _tuned(train[:size], encoder)
        retuning = [TunedExampleSelector(selector.store, seed=seed).tune for seed in (1, 2)]
        seconds = [_cpu_seconds(work) for work in (retuning[0], selector.audit)]
        tracemalloc.start()
        retuning[1]()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        table[f"{size:,} examples"] = {
            "CPU seconds to tune / audit": seconds,
            "Peak MB": [peak / 1e6],
            "Stored MB": [len(selector.store.saved_tuning().tuning.to_bytes()) / 1e6],
        }
    return table


def _with_means(table, columns):
    means = {key: np.mean([row[key] for row in table.values()], axis=0) for key in columns}
    return {**table, "Mean": means}


def _tuned(pool, encoder):
    return TunedExampleSelector.from_examples([c.example() for c in pool], k=K, encoder=encoder)


def _spoilt(pool, chance):
    labels, spoilt = sorted({case.answer for case in pool}), list(pool)
    wrong = chance.sample(range(len(pool)), round(_WRONG_SHARE * len(pool)))
    for position in wrong:
        label = chance.choice([each for each in labels if each != pool[position].answer])
        spoilt[position] = pool[position]._replace(answer=label)
    return spoilt, set(wrong)


def _cpu_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start
