"""Support vector machines

Separate two classes by the widest gap, in as many dimensions as it takes.
"""
