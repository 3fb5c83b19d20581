"""Learn from a pool which outputs a question is likely to need, and choose examples by that."""
