"""The layouts of the public data sets: each maps one record to a question and an example."""
