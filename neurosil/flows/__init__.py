"""Each command as a Python function, built from the folders below."""
