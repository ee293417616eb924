"""The lasso and the elastic net.

`tall` solves from the moments of the columns and `wide` on working sets of them. Both descend by
coordinates and finish with a solve on the support: `gram_solver` by a Cholesky factor, and
`column_solver`, where a Gram matrix would cost more than the columns, by conjugate gradients.
`proof` checks any coefficients on the rows, with `active_set` where columns are nearly dependent.
"""
