"""Sample several replies and take the answer that most of them give."""

from collections import Counter
from collections.abc import Sequence

from langchain_core.exceptions import OutputParserException

from langchain_icat.chains.effects import Gather, Plan
from langchain_icat.records import ICATResult
from langchain_icat.scoring.normalisation import answer_key


def vote(samples: Sequence[Plan[ICATResult]]) -> Plan[ICATResult]:
    """Return the first sample with the commonest answer. One without an answer agrees with none."""
    outcomes = yield Gather([_result_or_error(sample) for sample in samples])
    results: list[ICATResult] = [o for o in outcomes if isinstance(o, ICATResult)]
    if not results:
        raise outcomes[0]
    votes = Counter(answer_key(result.answer) for result in results)
    winner = max(results, key=lambda result: votes[answer_key(result.answer)])
    return winner.model_copy(update={"agreement": votes[answer_key(winner.answer)] / len(samples)})


def _result_or_error(sample: Plan[ICATResult]) -> Plan[ICATResult | OutputParserException]:
    try:
        return (yield from sample)
    except OutputParserException as error:
        return error
