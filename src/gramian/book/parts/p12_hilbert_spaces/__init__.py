"""Least squares in Hilbert spaces

One projection, from two unknowns to infinitely many.
"""
