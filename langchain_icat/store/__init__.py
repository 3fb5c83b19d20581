"""Where examples are kept: in memory, or in Chroma with a cache of their Gaussians."""
