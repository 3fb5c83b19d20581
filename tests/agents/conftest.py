import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde import jsonplus


@pytest.fixture(params=["invoke", "ainvoke"])
def run(request):
    """Runs a test once with each twin."""

    async def call(runnable, given, config=None):
        if request.param == "invoke":
            return runnable.invoke(given, config)
        return await runnable.ainvoke(given, config)

    return call


@pytest.fixture
def checkpointer(caplog, monkeypatch):
    """Fails the test if restoring a checkpoint logs a warning."""
    # LangGraph warns of each type only once in a process.
    monkeypatch.setattr(jsonplus, "_warned_unregistered_types", set(), raising=False)
    yield InMemorySaver()
    assert [r.message for r in caplog.get_records("call") if "langgraph" in r.name] == []
