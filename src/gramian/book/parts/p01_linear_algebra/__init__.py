"""Linear algebra

Vectors hold data, matrices move them, and a few questions about reach settle every linear system.
"""
