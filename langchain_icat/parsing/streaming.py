"""Read a reply while it arrives."""

from langchain_icat.parsing.assembly import read_partial
from langchain_icat.parsing.errors import MAX_REPLY_CHARACTERS, oversized_reply_error
from langchain_icat.parsing.outline import Outline
from langchain_icat.parsing.thoughts import ThoughtFilter
from langchain_icat.records import Decomposition

# A cumulative result costs as much as the reply so far. So that the total stays linear, a long
# reply gets its next one only when it has grown by an eighth.
_LINES_ALWAYS_REPORTED = 200
_CHARACTERS_ALWAYS_REPORTED = 20_000
_GROWTH_BETWEEN_REPORTS = 1.125


class ReplyStream:
    """Turns the chunks of one reply into cumulative partial results.

    Their `answer` is always empty. Pass the whole reply to `parse_reply` for the final result.
    """

    def __init__(self) -> None:
        self._chunks: list[str] = []
        self._size = 0
        self._unfinished_line: list[str] = []
        self._visible_start: list[str] = []
        self._thoughts = ThoughtFilter()
        self._outline = Outline()
        self._line_count = 0
        self._next_report_size = 0.0
        self._reported = Decomposition()

    def feed(self, chunk: str) -> Decomposition | None:
        """Return the result so far if `chunk` completes a line that changes it, else `None`.

        Raises:
            OutputParserException: As soon as the reply passes a million characters.
        """
        self._chunks.append(chunk)
        self._size += len(chunk)
        if self._size > MAX_REPLY_CHARACTERS:
            raise oversized_reply_error("".join(self._chunks))
        finished, newline, rest = chunk.rpartition("\n")
        if not newline:
            self._unfinished_line.append(chunk)
            return None
        has_news = self._read_lines("".join([*self._unfinished_line, finished, newline]))
        self._unfinished_line = [rest]
        return self._report() if has_news else None

    def _read_lines(self, text: str) -> bool:
        """Add whole lines to the outline, and return whether any was visible."""
        visible, discard_earlier = self._thoughts.feed(text)
        if discard_earlier:
            self._outline, self._visible_start = Outline(), []
        # A thought that opens mid-line leaves the start of that line waiting for its end.
        *lines, rest = visible.split("\n")
        for line in lines:
            self._outline.add_line("".join([*self._visible_start, line]))
            self._visible_start = []
        self._visible_start.append(rest)
        return bool(lines) or discard_earlier

    def _report(self) -> Decomposition | None:
        self._line_count += 1
        is_long = (
            self._line_count > _LINES_ALWAYS_REPORTED or self._size > _CHARACTERS_ALWAYS_REPORTED
        )
        if is_long and self._size < self._next_report_size:
            return None
        self._next_report_size = self._size * _GROWTH_BETWEEN_REPORTS
        partial = read_partial(self._outline)
        if partial == self._reported:
            return None
        self._reported = partial
        return partial
