"""Reach Chroma in a folder or on a server, safely from many processes and in bounded time."""
