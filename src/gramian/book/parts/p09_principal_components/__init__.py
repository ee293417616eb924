"""Principal components

Find the few directions in which a table really varies.
"""
