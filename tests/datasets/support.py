"""Checks and file surgery that several test modules share."""

import zipfile

import pytest

from langchain_icat.datasets import DataError, load_examples
from langchain_icat.examples.reply_format import render_reasoning, render_reply
from langchain_icat.parsing.output_parser import parse_reply


def refusal(source, load=load_examples, **options):
    """Return the message with which a source is refused."""
    with pytest.raises(DataError) as caught:
        load(source, **options)
    return str(caught.value)


def reparsed(example):
    """Return an example's reasoning and answer as the parser reads them from a reply."""
    reply = parse_reply(render_reply(example["reasoning"], example["answer"]))
    return render_reasoning(reply.steps, reply.rationale), reply.answer


def edit_sheet_xml(path, old, new):
    """Change a workbook's first sheet in a way that openpyxl cannot write."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    assert old in parts[sheet]
    parts[sheet] = parts[sheet].replace(old, new)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return path
