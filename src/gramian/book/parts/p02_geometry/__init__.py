"""Geometry

Lengths, angles and shadows, for arrows and then for functions.
"""
