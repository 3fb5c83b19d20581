"""Where examples are kept: in memory, with Chroma beneath or not."""
