"""Calculus

Up close every smooth map is linear, and a program can find out which linear map it is.
"""
