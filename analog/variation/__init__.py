"""What becomes of a design when it is built: standard values, corners, and the yield of imperfect chips."""
