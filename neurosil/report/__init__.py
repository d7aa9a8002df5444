"""The report of a comparison: its words, its figures and its page."""
