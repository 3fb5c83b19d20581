"""The parts that `selection_quality` and `selection_variants` are built from."""
