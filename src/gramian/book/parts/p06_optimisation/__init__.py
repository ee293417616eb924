"""Optimisation

Walk downhill, stay inside the fence, and prove that you have arrived.
"""
