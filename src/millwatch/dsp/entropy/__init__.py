"""Fuzzy and sample entropy. `measures` holds the public functions; the other modules sum over pairs."""
