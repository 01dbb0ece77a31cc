"""The rule model, and all that makes, runs and checks rules."""
