"""Turn texts into token vectors."""
