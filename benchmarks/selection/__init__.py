"""The parts that `selection_quality` and `selection_by_size` are built from."""
