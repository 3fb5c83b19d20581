"""Fréchet Term Distance, and an exact search by it. Only `gaussian` imports without torch."""
