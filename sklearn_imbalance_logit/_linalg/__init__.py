"""Dense and sparse matrices: products, factorisations, rank and null spaces."""
