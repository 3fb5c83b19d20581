"""Notice text that a model's vocabulary cannot spell."""

import itertools
import unicodedata
from collections.abc import Callable

# A stray foreign word in a long text changes little. Past this share of the letters, it may be
# all that tells two texts apart.
_SHARE_WORTH_A_WARNING = 0.1


def unreadable_script(text: str, is_unknown: Callable[[str], bool]) -> str | None:
    """Return the script of the words that `is_unknown` finds, such as "Thai", if they matter."""
    words = ["".join(run) for is_word, run in itertools.groupby(text, _is_letter) if is_word]
    unknown = {word for word in set(words) if not word.isascii() and is_unknown(word)}
    lost = "".join(word for word in words if word in unknown)
    if len(lost) <= _SHARE_WORTH_A_WARNING * sum(map(len, words)):
        return None
    scripts = [unicodedata.name(c, "other").split()[0] for c in lost if c.isalpha() and c > "\x7f"]
    commonest = max(sorted(set(scripts)), key=scripts.count, default=None)
    return "Chinese" if commonest == "CJK" else commonest and commonest.title()


def _is_letter(character: str) -> bool:
    # Thai and Indian scripts write vowels as marks.
    return unicodedata.category(character)[0] in "LM"
