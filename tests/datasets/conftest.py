import pytest
from openpyxl import Workbook


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LANGCHAIN_ICAT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def file(tmp_path):
    """Return a function that saves text or bytes exactly as given."""

    def save(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def workbook(tmp_path):
    """Return a function that saves a sheet for each keyword; `edit` gets the first sheet."""

    def save(edit=lambda sheet: None, **sheets):
        book = Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        edit(book.worksheets[0])
        book.save(tmp_path / "pool.xlsx")
        return tmp_path / "pool.xlsx"

    return save
