"""From a table to rules: all minimal ones, a cover, scored ones, or a least-risk decision."""
