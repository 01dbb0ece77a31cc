"""A goal as one SELECT that runs on SQLite and on PostgreSQL."""
