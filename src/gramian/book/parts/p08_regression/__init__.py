"""Regression

Predict a number, and say how far to trust the prediction.
"""
