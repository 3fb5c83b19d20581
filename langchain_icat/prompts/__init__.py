"""Prompt templates, and the question that fills them."""

from langchain_icat.prompts.templates import ExamplePromptTemplate, create_few_shot_prompt

__all__ = ["ExamplePromptTemplate", "create_few_shot_prompt"]
