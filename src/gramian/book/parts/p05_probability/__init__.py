"""Probability

How to describe what you do not know, and revise it when data arrive.
"""
