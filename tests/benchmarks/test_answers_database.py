"""The answer benchmark runs a model's SQL, which must change nothing and must end."""

import sqlite3
from contextlib import closing

import pytest

from benchmarks.answers.database import Database

CITIES = {("austin", "texas"), ("dallas", "texas"), ("reno", "nevada")}
CASE = {"answer": "SELECT state FROM city"}


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "what? #1.sqlite"
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("CREATE TABLE city (name, state)")
        connection.executemany("INSERT INTO city VALUES (?, ?)", sorted(CITIES))
    return path


@pytest.fixture
def database(path):
    with closing(Database(path, seconds=0.2)) as database:
        yield database


@pytest.mark.parametrize(
    ("query", "is_right"),
    [
        ("select distinct state from city order by state desc;", True),
        ("SELECT state FROM city WHERE name = 'reno'", False),
        ("SELECT name, state FROM city", False),
        ("SELECT county FROM city", False),
        ("SELECT state FROM city; SELECT 1", False),
        ("texas and nevada", False),
        ("", False),
    ],
)
def test_a_query_is_right_if_it_returns_the_same_set_of_rows(database, query, is_right):
    assert database.same_rows(CASE, query) is is_right


def test_two_queries_that_fail_do_not_agree(database):
    assert not database.same_rows({"answer": "SELECT county FROM city"}, "SELECT FROM")


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM city",
        "DROP TABLE city",
        "UPDATE city SET state = 'ohio' RETURNING state",
        "CREATE TEMP TABLE city (name, state)",
        "PRAGMA case_sensitive_like = 1",
        "ATTACH '{folder}/other.sqlite' AS other",
        "VACUUM INTO '{folder}/other.sqlite'",
    ],
)
def test_a_query_changes_neither_the_copy_nor_any_file(path, database, query):
    before = path.read_bytes()
    assert database.rows(query.format(folder=path.parent)) is None
    assert database.rows("SELECT * FROM city") == CITIES
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_an_endless_query_is_stopped_and_the_next_has_its_own_time(database):
    counting = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n {}) "
    assert database.rows(counting.format("") + "SELECT MAX(i) FROM n") is None
    assert database.rows(counting.format("LIMIT 500") + "SELECT MAX(i) FROM n") == {(500,)}


def test_a_huge_value_is_refused(database):
    assert database.rows("SELECT zeroblob(1000000)") is None
