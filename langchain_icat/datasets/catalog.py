"""The public data sets: who made them, how to know their records, and how to get their files."""

import io
import os
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from langchain_icat.datasets import public_sets as sets
from langchain_icat.datasets.files import file_content, read_rows, replace_file
from langchain_icat.datasets.rows import MAX_UNPACKED_BYTES, DataError, Row, column_name
from langchain_icat.environment import cache_folder, progress_bar
from langchain_icat.examples.values import plain

_RAW = "https://raw.githubusercontent.com"
_SUBQA_FILES = ("dev_ori.json", "dev_sub1.json", "dev_sub2.json")


@dataclass(frozen=True)
class DataSet:
    """One row of the catalogue.

    Attributes:
        name: What `load_examples` takes, and the `source` of the examples.
        role: `"transfer"` if it has reasoning to imitate, `"target"` if only answers.
        file_name: The name of a split's file, with `{}` for the split.
        splits: The first is the default for examples.
        reader: What reads one record.
        fields: The fields by which its records are known, with their types.
        address: The folder that the files are downloaded from, if there is one.
        homepage: Where to get the files by hand, if there is no `address`.
    """

    name: str
    title: str
    role: Literal["transfer", "target"]
    licence: str
    credit: str
    file_name: str
    splits: tuple[str, ...]
    reader: Callable[[sets.Record], sets.Worked] | None = field(default=None, repr=False)
    fields: Mapping[str, type] = field(default_factory=dict, repr=False, hash=False)
    address: str = ""
    homepage: str = ""

    @property
    def evaluation_split(self) -> str:
        """The default for questions: held out from the examples wherever the set allows."""
        return next(split for split in ("test", "dev", *self.splits) if split in self.splits)

    def fits(self, rows: list[Row]) -> bool:
        """Return whether rows are in this set's layout."""
        if not (rows and self.reader and self.fields.keys() <= _lowered(rows[0]).keys()):
            return False
        # Anyone may have GSM8K's two fields and borrow its ending, so nothing else may differ.
        return self.reader is not sets.gsm8k or all(
            len(row.values) == 2 and sets.GSM8K_ENDING.search(str(_lowered(row).get("answer")))
            for row in rows
        )

    def read(self, row: Row) -> sets.Worked:
        """Return one of this set's records, or raise a `DataError` that names its place."""
        assert self.reader
        try:
            record = {name: plain(value) for name, value in _lowered(row).items()}
            for name, kind in self.fields.items():
                if not isinstance(record[name], kind):
                    raise TypeError(f"{name} is {record[name]!r:.40}, not a {kind.__name__}")
            worked = self.reader(record)
            if not (worked.gold.question and worked.gold.answer):
                raise ValueError("the question or the answer is empty")
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            cause = f"there is no {error}" if isinstance(error, KeyError) else error
            raise DataError(
                f"{row.place}: not a valid {self.title} record ({cause}). "
                f"If the file is not {self.title}, give columns to read it as it is."
            ) from None
        return worked._replace(gold=replace(worked.gold, source=self.name))


def _lowered(row: Row) -> dict[str, Any]:
    return {column_name(key): value for key, value in row.values.items()}


# A file gets the first layout that it fits, so MoreHopQA comes before the plainer MuSiQue.
_SETS = (
    DataSet(
        "starter", "Starter pool", "transfer", "MIT", "model-written for langchain-icat",
        "starter.jsonl", ("train",),
    ),
    DataSet(
        "aqua", "AQuA-RAT", "transfer", "Apache-2.0", "Ling et al. 2017",
        "{}.json", ("train", "dev", "test"),
        sets.aqua, {"question": str, "options": list, "rationale": str, "correct": str},
        f"{_RAW}/google-deepmind/AQuA/26b64ed1f22208c6742f47df547dfd65088ec30d",
    ),
    DataSet(
        "strategyqa", "StrategyQA", "transfer", "MIT", "Geva et al. 2021",
        "{}.json", ("train", "dev"),
        sets.strategyqa, {"question": str, "answer": bool, "facts": list, "decomposition": list},
        f"{_RAW}/eladsegal/strategyqa/1ba1e97452e189569357876f2854b01357ffbe37/data/strategyqa",
    ),
    DataSet(
        "subqa", "SubQA", "transfer", "none stated", "Tang et al. 2021",
        "data.zip", ("dev",),
        sets.subqa, {"question": str, "answer": object, "subqa_steps": list},
        f"{_RAW}/yxxytang/subqa/1cbadba0c8147c2e1fb9ecb86ffa273cd191be0e",
    ),
    DataSet(
        "tabmwp", "TabMWP", "transfer", "CC BY-NC-SA 4.0", "Lu et al. 2023",
        "problems_{}.json", ("train", "dev", "test", "dev1k", "test1k"),
        sets.tabmwp,
        {"question": str, "answer": object, "table": str, "solution": str, "table_title": object},
        f"{_RAW}/lupantech/PromptPG/7cf61b1bec07222fc24b4f5a1410911f77c2d2c9/data/tabmwp",
    ),
    DataSet(
        "gsm8k", "GSM8K", "transfer", "MIT", "Cobbe et al. 2021",
        "{}.jsonl", ("train", "test"),
        sets.gsm8k, {"question": str, "answer": str},
        f"{_RAW}/openai/grade-school-math/3101c7d5072418e28b9008a6636bde82a006892c"
        "/grade_school_math/data",
    ),
    DataSet(
        "morehopqa", "MoreHopQA", "transfer", "CC BY 4.0", "Schnitzler et al. 2024",
        "morehopqa_final.json", ("test",),
        sets.morehopqa, {"question": str, "previous_question": str, "question_decomposition": list},
        f"{_RAW}/Alab-NII/morehopqa/27c72b1a220255093266a61f9e70af6ae981dc0b/datasets/files",
    ),
    DataSet(
        "musique", "MuSiQue", "transfer", "CC BY 4.0", "Trivedi et al. 2022",
        "musique_ans_v1.0_{}.jsonl", ("train", "dev"),
        sets.musique, {"question": str, "answer": object, "question_decomposition": list},
        homepage="https://github.com/StonyBrookNLP/musique",
    ),
    DataSet(
        "2wikimultihopqa", "2WikiMultihopQA", "transfer", "Apache-2.0", "Ho et al. 2020",
        "{}.json", ("train", "dev"),
        sets.two_wiki, {"question": str, "answer": object, "type": str, "evidences": list},
        homepage="https://github.com/Alab-NII/2wikimultihop",
    ),
    DataSet(
        "svamp", "SVAMP", "target", "MIT", "Patel et al. 2021",
        "SVAMP.json", ("test",),
        sets.svamp, {"body": str, "question": str, "equation": object, "answer": object},
        f"{_RAW}/arkilpatel/SVAMP/689d7ccac74b9983a2ac7cc3b264f441b99e7c53",
    ),
    DataSet(
        "multiarith", "MultiArith", "target", "none stated", "Roy and Roth 2015",
        "MultiArith.json", ("test",),
        sets.multiarith, {"squestion": str, "lsolutions": list},
        f"{_RAW}/kojima-takeshi188/zero_shot_cot/5ef330fcdeec0cd26aee27943504f91f8ec1c33c"
        "/dataset/MultiArith",
    ),
    DataSet(
        "finqa", "FinQA", "target", "MIT", "Chen et al. 2021",
        "{}.json", ("train", "dev", "test"),
        sets.finqa, {"pre_text": list, "table": list, "post_text": list, "qa": dict},
        f"{_RAW}/czyssrs/FinQA/0f16e2867befa6840783e58be38c9efb9229d742/dataset",
    ),
)  # fmt: skip

CATALOG = {each.name: each for each in _SETS}
_ALIASES = {"2wiki": "2wikimultihopqa", "aqua-rat": "aqua"}


def find_data_set(name: str) -> DataSet | None:
    """Return the set with this name or alias, in any letter case."""
    name = name.strip().lower()
    return CATALOG.get(_ALIASES.get(name, name))


def local_file(data_set: DataSet, split: str) -> Path:
    """Return where the file of a split is kept, whether or not it is there yet."""
    if split.lower() not in data_set.splits:
        raise DataError(
            f"{data_set.title} has no split {split!r}. It has: {', '.join(data_set.splits)}."
        )
    file_name = data_set.file_name.format(split.lower())
    if data_set.name == "starter":
        return Path(__file__).with_name(file_name)
    return cache_folder() / "datasets" / data_set.name / file_name


def read_split(data_set: DataSet, split: str) -> list[Row]:
    """Return the rows of a named set: from the package, from the cache or from its authors."""
    path = local_file(data_set, split)
    if not os.path.isfile(path):  # noqa: PTH113 (Path's method raises without access)
        _download(data_set, path)
    try:
        return _checked_rows(data_set, file_content(path), str(path))
    except (DataError, OSError) as error:
        # The user may have saved it there, so it is not ours to remove.
        raise DataError(f"{error} Replace this copy of {data_set.title} or delete it.") from error


def _checked_rows(data_set: DataSet, content: bytes, name: str) -> list[Row]:
    rows = read_subqa(content, name) if data_set.name == "subqa" else read_rows(content, name)
    if data_set.reader and not data_set.fits(rows[:1]):
        raise DataError(f"{name}: the records are not in the layout of {data_set.title}.")
    return rows


def _download(data_set: DataSet, path: Path) -> None:
    """Fetch a set's file, whose address names a commit. It appears whole or not at all."""
    import httpx

    remedy = f"pass the file's path in place of the name {data_set.name!r}, or save it as {path}."
    if not data_set.address:
        raise DataError(
            f"{data_set.title} has no address to download it from. "
            f"Get it from the link at {data_set.homepage}, then {remedy}"
        )
    url = f"{data_set.address}/{path.name}"
    credit = f"{data_set.title} ({data_set.credit}; licence: {data_set.licence})"
    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=30) as reply:
            content, size = bytearray(), int(reply.headers.get("Content-Length", 0))
            with progress_bar(credit, size, "B") as bar:
                # The bar gives the licence, so it shows at once.
                bar.unit_scale, bar.delay = True, 0
                for chunk in reply.raise_for_status().iter_bytes():
                    content += chunk
                    bar.update(reply.num_bytes_downloaded - bar.n)
        # A proxy's login page, once kept, would fail every later call as well.
        _checked_rows(data_set, bytes(content), path.name)
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, bytes(content))
    except (OSError, httpx.HTTPError, DataError) as error:
        cause = str(error).partition("\n")[0]
        raise DataError(
            f"Could not download {data_set.title} from {url} ({cause}). "
            f"Try again, or get it another way and {remedy}"
        ) from error


def read_subqa(source: bytes | Path, name: str) -> list[Row]:
    """Return SubQA's questions, from its archive or folder, each with its two sub-questions."""
    try:
        if isinstance(source, Path):
            contents = [file_content(source / each) for each in _SUBQA_FILES]
        else:
            archive = zipfile.ZipFile(io.BytesIO(source))
            members = {PurePosixPath(each).name: each for each in archive.namelist()}
            # A file that is cut off at the limit is not valid JSON.
            contents = [archive.open(members[n]).read(MAX_UNPACKED_BYTES) for n in _SUBQA_FILES]
    # zipfile raises RuntimeError for a password or an unknown kind of compression.
    except (KeyError, OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(
            f"{name}: this is a folder or an archive, and only SubQA's can be read. Pass the file "
            f"that holds the examples. Reading it as SubQA gave {error!r}."
        ) from None
    parts = [read_rows(each, f"{name}/{n}") for n, each in zip(_SUBQA_FILES, contents, strict=True)]
    joined = []
    for whole, *steps in zip_longest(*parts, fillvalue=Row(name, {"_id": "missing"})):
        if not all(
            str(s.values.get("_id")).startswith(str(whole.values.get("_id"))) for s in steps
        ):
            raise DataError(f"{whole.place}: the ids in {', '.join(_SUBQA_FILES)} do not line up.")
        joined.append(Row(whole.place, whole.values | {"subqa_steps": [s.values for s in steps]}))
    return joined
