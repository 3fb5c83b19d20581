"""What an example is: its input, output, reasoning, context and metadata, and how it is shown."""
