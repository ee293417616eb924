"""k-means: seeding, Lloyd's steps and the estimator."""
