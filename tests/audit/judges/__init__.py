"""For each family, the problems of the audit and their independent references."""
