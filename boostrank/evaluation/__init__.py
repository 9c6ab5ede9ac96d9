"""Evaluate systems, and tell real differences between them from noise."""
