from datetime import date, datetime
from decimal import Decimal

import pyarrow
import pyarrow.parquet
import pytest

from langchain_icat.datasets import limits, load_examples
from tests.datasets import layouts
from tests.datasets.support import refusal


@pytest.fixture
def parquet(tmp_path):
    def save(records):
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), tmp_path / "pool.parquet")
        return tmp_path / "pool.parquet"

    return save


def test_values_keep_their_types_and_the_rest_become_text(parquet):
    kept = {"messages": [{"role": "user", "content": "Zoë?"}], "label": 3, "ok": True, "x": None}
    other = {"day": date(2024, 3, 15), "at": datetime(2024, 3, 15, 9, 30), "cost": Decimal("1.10")}
    assert load_examples(parquet([kept | other | {"__index_level_0__": 7}])) == [
        kept | {"day": "2024-03-15", "at": "2024-03-15 09:30:00", "cost": "1.10"}
    ]


def test_a_public_set_is_recognised(parquet):
    assert load_examples(parquet([layouts.MUSIQUE])) == load_examples([layouts.MUSIQUE])


def test_what_cannot_be_read_is_named(parquet, file):
    assert "row 2: the answer is null" in refusal(
        parquet([{"question": "a", "answer": "b"}, {"question": "c"}])
    )
    assert "holds bytes" in refusal(parquet([{"question": "a", "image": b"PNG"}]))
    cut = file("cut.parquet", parquet([{"question": "a"}]).read_bytes()[:-20])
    assert "cannot read it as Parquet" in refusal(cut)


def test_a_repeated_value_counts_each_time(parquet, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2**20)
    path = parquet([{"question": "a" * 10_000}] * 200)
    assert "unpacked, the table is larger than the limit of 1 MiB" in refusal(path)
