"""The leading singular values and axes of a complete table: dense, sparse or summarised."""
