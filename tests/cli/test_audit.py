import csv
from pathlib import Path

POOL = """Our pool
Message;Label

Where is my parcel?;delivery
=cmd|' /C calc'!A0;delivery
I want a refund;refund
Where is my parcel?;refund
I want a refund;refund
"""


def sheet(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_sheet_names_the_files_own_rows(icat):
    Path("pool.csv").write_text(POOL)
    Path("asked.txt").write_text("Who won the chess match?\nWhere is my parcel now?\n")
    printed = icat("audit", "pool.csv", "--questions", "asked.txt").stdout
    assert "'Where is my parcel?' has the outputs 'delivery' and 'refund'" in printed
    found = {}
    for line in sheet("pool-audit.csv"):
        found.setdefault(line["kind"], []).append(line["row"].rpartition(" ")[2] or line["input"])
    assert (found["conflict"], found["duplicate"]) == (["4", "7"], ["6", "8"])
    assert found["uncovered"][0].lstrip("'") == "Who won the chess match?"
    assert not any(
        cell.startswith("=") for line in sheet("pool-audit.csv") for cell in line.values()
    )


def test_a_store_is_audited_by_id_and_left_untuned(icat):
    Path("pool.csv").write_text(POOL)
    icat("index", "pool.csv", "--store", "store")
    lines = icat.json("audit", "store", "--out", "found.xlsx")
    chosen = icat.json("select", "Where is my parcel?", "--store", "store", "-k", 2)
    assert {line["row"] for line in lines if line["kind"] == "conflict"} == {
        e["id"] for e in chosen
    }
    assert Path("found.xlsx").exists()


def test_the_pool_is_never_overwritten(icat):
    Path("pool.csv").write_text(POOL)
    assert "would overwrite" in icat("audit", "pool.csv", "--out", "./pool.csv", status=2).output
    assert Path("pool.csv").read_text() == POOL
