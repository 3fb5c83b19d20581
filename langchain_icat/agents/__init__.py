"""ICAT in LangChain agents and LangGraph graphs."""
