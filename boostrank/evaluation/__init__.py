"""Evaluate systems, compare them, and benchmark objectives."""
