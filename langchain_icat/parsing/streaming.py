"""Read a reply while it arrives."""

from langchain_core.messages import BaseMessage

from langchain_icat.examples.marked_answer import FINAL_MARKER
from langchain_icat.parsing.grammar import read_partial
from langchain_icat.parsing.messages import TextBlocks
from langchain_icat.parsing.outline import Outline
from langchain_icat.parsing.reply_errors import MAX_REPLY_CHARACTERS, oversized_reply_error
from langchain_icat.parsing.thoughts import visible_text
from langchain_icat.records import Decomposition

# A cumulative result costs as much as the reply so far. So that the total stays linear, a long
# reply gets its next one only when it has grown by an eighth.
_LINES_ALWAYS_REPORTED = 200
_SIZE_ALWAYS_REPORTED = 20_000
_GROWTH_BETWEEN_REPORTS = 1.125


class ReplyStream:
    """Turns the chunks of one reply into cumulative results, whose `answer` is still empty."""

    def __init__(self) -> None:
        self._chunks: list[str] = []
        self._size = 0
        self._blocks = TextBlocks()
        self._read = ""
        self._outline = Outline()
        self._line_count = 0
        self._next_report_size = 0.0
        self._reported = Decomposition()

    @property
    def text(self) -> str:
        """The reply so far."""
        return "".join(self._chunks)

    def feed(self, chunk: str | BaseMessage) -> Decomposition | None:
        """Return the result so far if `chunk` completes a line that changes it, else `None`."""
        chunk = chunk if isinstance(chunk, str) else self._blocks.read(chunk)
        self._chunks.append(chunk)
        self._size += len(chunk)
        if self._size > MAX_REPLY_CHARACTERS:
            raise oversized_reply_error("".join(self._chunks))
        if "\n" not in chunk:
            return None
        self._line_count += 1
        is_long = self._line_count > _LINES_ALWAYS_REPORTED or self._size > _SIZE_ALWAYS_REPORTED
        if is_long and self._size < self._next_report_size:
            return None
        self._next_report_size = self._size * _GROWTH_BETWEEN_REPORTS
        earlier, self._reported = self._reported, self._read_lines()
        return None if self._reported == earlier else self._reported

    def _read_lines(self) -> Decomposition:
        text = FINAL_MARKER.split(visible_text("".join(self._chunks)), maxsplit=1)[0]
        text = text[: text.rfind("\n") + 1]
        if not text.startswith(self._read):
            # What was read has turned out to be a thought.
            self._outline, self._read = Outline(), ""
        for line in text[len(self._read) :].split("\n")[:-1]:
            self._outline.add_line(line)
        self._read = text
        return read_partial(self._outline)
