"""Turn texts into token vectors."""

from langchain_icat.environment import survive_forks

# Here, since every selector and store imports this package, and any encoder may have used torch.
survive_forks()
