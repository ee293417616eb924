"""Mixtures

Explain a crowd as several groups, with no labels to go by.
"""
