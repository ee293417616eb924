"""Estimation

From data back to the parameters that could have produced them.
"""
