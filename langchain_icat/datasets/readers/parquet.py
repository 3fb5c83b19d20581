"""Read Parquet, as pandas and Hugging Face save it."""

import json
from collections.abc import Iterator

from langchain_icat.datasets import limits
from langchain_icat.datasets.errors import DataError, Row
from langchain_icat.datasets.readers.data_file import DataFile
from langchain_icat.datasets.readers.documents import refuse_split


def read_parquet(file: DataFile) -> Iterator[Row]:
    """Yield the rows. Dates and decimals, which JSON lacks, become text."""
    import pyarrow.parquet

    refuse_split(file.split, file.name)
    unpacked = f"{file.name}: unpacked, the table"
    try:
        table = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(file.content))
        limits.check_row_count(table.metadata.num_rows, file.name)
        limits.check_cell_count(table.metadata.num_rows * len(table.schema_arrow), file.name)
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        limits.check_size(sum(g.total_byte_size for g in groups), limits.MAX_FILE_BYTES, unpacked)
        # pandas saves the row numbers of a filtered table in such a column.
        names = [n for n in table.schema_arrow.names if not n.startswith("__index_level_")]
        batches, size = [], 0
        # A value that repeats is saved once, so only reading shows the full size.
        for batch in table.iter_batches(batch_size=256, columns=names):
            batches.append(batch)
            size += batch.nbytes
            limits.check_size(size, limits.MAX_FILE_BYTES, unpacked)
        records = (r for batch in batches for r in batch.to_pylist(maps_as_pydicts="strict"))
        for number, record in enumerate(records, start=1):
            if any(value not in (None, "") for value in record.values()):
                values = json.loads(json.dumps(record, default=_text))
                yield Row(f"{file.name}, row {number}", values)
    except DataError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, KeyError) as error:
        raise DataError(f"{file.name}: cannot read it as Parquet ({error}).") from error


def _text(value: object) -> str:
    if isinstance(value, bytes):
        raise ValueError("a column holds bytes, such as images; save the table without it")
    return str(value).removesuffix(" 00:00:00")
