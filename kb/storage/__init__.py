"""All the SQL: versions, recorded decisions and the hash chain."""
