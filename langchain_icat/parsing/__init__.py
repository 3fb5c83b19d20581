"""Read a model's reply into sub-questions, a rationale and a final answer."""

import lazy_loader

# Selectors use the rules of this package, and should not wait for LangChain's Runnables to load.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
