"""Thin adapters around the libraries that learn a scoring function."""
