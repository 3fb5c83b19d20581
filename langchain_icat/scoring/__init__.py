"""Tell whether two answers are the same, for votes and for scores."""
