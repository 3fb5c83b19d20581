"""Learn from a pool which examples suit a question: those whose output has the form it needs.

`learning.tune` returns a `result.Tuning`. Using one needs only NumPy.
"""
