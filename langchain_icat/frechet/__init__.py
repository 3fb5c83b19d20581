"""Fréchet Term Distance: the formula, and an exact search for the nearest examples.

Only `distance` and `packed` import without torch.
"""
