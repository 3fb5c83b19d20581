"""Worked examples for LangChain prompts, chosen by Fréchet Term Distance."""
