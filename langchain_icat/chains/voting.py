"""Sample several replies and take the answer that most of them give."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence

from langchain_core.exceptions import OutputParserException

from langchain_icat.chains.effects import Gather, Plan
from langchain_icat.records import ICATResult
from langchain_icat.scoring.normalisation import answer_keys


def vote(
    samples: Sequence[Plan[ICATResult]],
    key: Callable[[ICATResult], Hashable | None] = lambda _: None,
) -> Plan[ICATResult]:
    """Return the first sample with the commonest answer. One without an answer agrees with none.

    Answers are told apart by `key`, or by their text where that gives `None`.
    """
    outcomes = yield Gather([_result_or_error(sample) for sample in samples])
    results: list[ICATResult] = [o for o in outcomes if isinstance(o, ICATResult)]
    if not results:
        raise outcomes[0]
    by_text = answer_keys([result.answer for result in results])
    pairs = zip(map(key, results), by_text, strict=True)
    keys = [(own, text if own is None else None) for own, text in pairs]
    [(commonest, count)] = Counter(keys).most_common(1)
    return results[keys.index(commonest)].model_copy(update={"agreement": count / len(samples)})


def _result_or_error(sample: Plan[ICATResult]) -> Plan[ICATResult | OutputParserException]:
    try:
        return (yield from sample)
    except OutputParserException as error:
        return error
