"""What any part may need: bitsets, kernels, budgets, output files, options and results."""
