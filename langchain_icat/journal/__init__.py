"""Make many requests so that none is lost or paid for twice."""

from langchain_icat.journal.runs import THREAD_NAME

__all__ = ["THREAD_NAME"]
