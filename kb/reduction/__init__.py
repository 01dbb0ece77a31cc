"""Which attributes matter: granules, approximations, clauses and reducts."""
