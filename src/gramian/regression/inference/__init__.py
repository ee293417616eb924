"""Standard errors, intervals and diagnostics of a least-squares fit, computed on demand."""
