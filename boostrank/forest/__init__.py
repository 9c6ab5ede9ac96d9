"""Trained trees, apart from the host that grew them."""
