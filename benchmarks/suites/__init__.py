"""One module for each family, each with a list `SUITES`."""
