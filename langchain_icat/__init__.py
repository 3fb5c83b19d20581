"""Worked examples for LangChain prompts, chosen for each question."""

import lazy_loader

# The stub beside this file lists the public names. Each is imported on first use, so that
# `--help` and the parser start at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
