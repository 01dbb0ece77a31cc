"""Reading files and frames into coded tables, and cutting numbers into ranges."""
