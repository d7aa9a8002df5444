"""Fuzzy systems, written as rules or learned from data."""
