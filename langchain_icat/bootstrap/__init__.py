"""Grow a pool of worked examples from questions that have only their answers."""

from langchain_icat.bootstrap.new_pool import bootstrap_examples, estimate_bootstrap_cost

__all__ = ["bootstrap_examples", "estimate_bootstrap_cost"]
