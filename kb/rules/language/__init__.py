"""Reading the rule language."""
