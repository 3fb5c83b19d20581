"""The public data sets: who made them, where they are and how their records are laid out."""

from dataclasses import dataclass, field
from typing import Literal

from langchain_icat.datasets.public_sets import aqua, arithmetic, multihop, tables
from langchain_icat.datasets.public_sets.record import NativeRecord

_RAW = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class DataSet:
    """One row of the catalog.

    Attributes:
        name: What `load_examples` takes, and the `source` of the examples.
        role: `"transfer"` if it has reasoning to imitate, `"target"` if only answers.
        file_name: The name of a split's file, with `{}` for the split.
        splits: The first is the default for examples.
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
    layout: type[NativeRecord] | None = field(default=None, repr=False)
    address: str = ""
    homepage: str = ""

    @property
    def evaluation_split(self) -> str:
        """The default for questions: held out from the examples wherever the set allows."""
        return next(split for split in ("test", "dev", *self.splits) if split in self.splits)


STARTER = DataSet(
    "starter", "Starter pool", "transfer", "MIT", "model-written for langchain-icat",
    "starter.jsonl", ("train",),
)  # fmt: skip

# A file gets the first layout that it fits, so MoreHopQA comes before the plainer MuSiQue.
_PUBLIC = (
    DataSet(
        "aqua", "AQuA-RAT", "transfer", "Apache-2.0", "Ling et al. 2017",
        "{}.json", ("train", "dev", "test"), aqua.AquaRecord,
        f"{_RAW}/google-deepmind/AQuA/26b64ed1f22208c6742f47df547dfd65088ec30d",
    ),
    DataSet(
        "strategyqa", "StrategyQA", "transfer", "MIT", "Geva et al. 2021",
        "{}.json", ("train", "dev"), multihop.StrategyQaRecord,
        f"{_RAW}/eladsegal/strategyqa/1ba1e97452e189569357876f2854b01357ffbe37/data/strategyqa",
    ),
    DataSet(
        "subqa", "SubQA", "transfer", "none stated", "Tang et al. 2021",
        "data.zip", ("dev",), multihop.SubQaRecord,
        f"{_RAW}/yxxytang/subqa/1cbadba0c8147c2e1fb9ecb86ffa273cd191be0e",
    ),
    DataSet(
        "tabmwp", "TabMWP", "transfer", "CC BY-NC-SA 4.0", "Lu et al. 2023",
        "problems_{}.json", ("train", "dev", "test", "dev1k", "test1k"), tables.TabMwpRecord,
        f"{_RAW}/lupantech/PromptPG/7cf61b1bec07222fc24b4f5a1410911f77c2d2c9/data/tabmwp",
    ),
    DataSet(
        "gsm8k", "GSM8K", "transfer", "MIT", "Cobbe et al. 2021",
        "{}.jsonl", ("train", "test"), arithmetic.Gsm8kRecord,
        f"{_RAW}/openai/grade-school-math/3101c7d5072418e28b9008a6636bde82a006892c"
        "/grade_school_math/data",
    ),
    DataSet(
        "morehopqa", "MoreHopQA", "transfer", "CC BY 4.0", "Schnitzler et al. 2024",
        "morehopqa_final.json", ("test",), multihop.MoreHopQaRecord,
        f"{_RAW}/Alab-NII/morehopqa/27c72b1a220255093266a61f9e70af6ae981dc0b/datasets/files",
    ),
    DataSet(
        "musique", "MuSiQue", "transfer", "CC BY 4.0", "Trivedi et al. 2022",
        "musique_ans_v1.0_{}.jsonl", ("train", "dev"), multihop.MusiqueRecord,
        homepage="https://github.com/StonyBrookNLP/musique",
    ),
    DataSet(
        "2wikimultihopqa", "2WikiMultihopQA", "transfer", "Apache-2.0", "Ho et al. 2020",
        "{}.json", ("train", "dev"), multihop.TwoWikiRecord,
        homepage="https://github.com/Alab-NII/2wikimultihop",
    ),
    DataSet(
        "svamp", "SVAMP", "target", "MIT", "Patel et al. 2021",
        "SVAMP.json", ("test",), arithmetic.SvampRecord,
        f"{_RAW}/arkilpatel/SVAMP/689d7ccac74b9983a2ac7cc3b264f441b99e7c53",
    ),
    DataSet(
        "multiarith", "MultiArith", "target", "none stated", "Roy and Roth 2015",
        "MultiArith.json", ("test",), arithmetic.MultiArithRecord,
        f"{_RAW}/kojima-takeshi188/zero_shot_cot/5ef330fcdeec0cd26aee27943504f91f8ec1c33c"
        "/dataset/MultiArith",
    ),
    DataSet(
        "finqa", "FinQA", "target", "MIT", "Chen et al. 2021",
        "{}.json", ("train", "dev", "test"), tables.FinQaRecord,
        f"{_RAW}/czyssrs/FinQA/0f16e2867befa6840783e58be38c9efb9229d742/dataset",
    ),
)  # fmt: skip

CATALOG = {row.name: row for row in (STARTER, *_PUBLIC)}
_ALIASES = {"2wiki": "2wikimultihopqa", "aqua-rat": "aqua"}


def find_data_set(name: str) -> DataSet | None:
    """Return the set with this name or alias, in any letter case."""
    name = name.strip().lower()
    return CATALOG.get(_ALIASES.get(name, name))
