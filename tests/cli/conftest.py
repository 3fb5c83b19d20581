import json

import pytest
from click.testing import CliRunner

from langchain_icat.cli import main


@pytest.fixture
def icat(tmp_path, monkeypatch):
    """Runs the command in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    run.json = lambda *arguments: json.loads(run(*arguments, "--json").stdout)
    return run


@pytest.fixture
def served(provider):
    return ["--model", "openai:m", "--base-url", provider.url]
