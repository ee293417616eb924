"""Factorisations

Take a matrix apart into stretches and turns, and see what it does.
"""
