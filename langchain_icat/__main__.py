"""`python -m langchain_icat` is the `langchain-icat` command."""

from langchain_icat.cli import main

if __name__ == "__main__":
    main(prog_name="langchain-icat")
