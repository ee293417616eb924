"""Logistic regression on rows that may arrive in parts.

`objective` makes the passes over the rows, with the kernels of `rows` and the products of
`hessian`; `scales` gives the units of the gradient. `solve` picks one of the `starts`, and
`descent` follows the directions of `quasi_newton`, of `conjugate` or, with an L1 penalty, of
`proximal`. `existence` tells whether an unpenalised fit has a minimum at all.
"""
