"""General solvers, for comparison and for running the method as the paper did."""
