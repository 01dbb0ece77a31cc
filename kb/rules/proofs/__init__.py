"""Questions about all complete cases at once, for `check` and `diff`."""
