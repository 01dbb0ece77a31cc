"""A rule engine and knowledge base built on rough sets."""
