"""`sweep`: many designs, and those of them that trade accuracy best against their costs."""
