"""The chain: a question flows through selector, prompt, model and parser."""
