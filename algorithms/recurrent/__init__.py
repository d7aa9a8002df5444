"""Networks with feedback."""
