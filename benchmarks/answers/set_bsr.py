"""A selector to compare with, which the package does not offer."""

import numpy as np


class SetBSR:
    """Set-BSR (Gupta et al. 2023): greedily cover the question's tokens, by cosine.

    A set's worth is the sum, over the question's tokens, of the nearest token in any of its
    examples. When no example adds to it, a new cover begins. The first choice comes first.
    """

    def __init__(self, examples, encoder, k=6):
        self._examples, self._encoder, self.k = list(examples), encoder, k
        tokens = encoder.encode([example["question"] for example in examples])
        self._starts = np.cumsum([0, *map(len, tokens[:-1])])
        self._tokens = _unit(np.concatenate(tokens))

    def select_examples(self, input_variables):
        (question,) = self._encoder.encode([input_variables["question"]])
        recalls = np.maximum.reduceat(self._tokens @ _unit(question).T, self._starts)
        chosen, covered = [], np.float32(-1)
        while len(chosen) < min(self.k, len(recalls)):
            gains = (recalls - covered).clip(0).sum(axis=1)
            gains[chosen] = -1
            if gains.max() <= 0 and np.ndim(covered):
                covered = np.float32(-1)
                continue
            chosen.append(int(gains.argmax()))
            covered = np.maximum(covered, recalls[chosen[-1]])
        return [self._examples[i] for i in chosen]


def _unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)
