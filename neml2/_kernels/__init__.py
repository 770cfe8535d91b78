"""Formulas on plain tensors, whose last axes are a base and whose other axes broadcast.

Nothing here knows of values, names or labels. All of it is differentiable in both modes and traceable.
"""
