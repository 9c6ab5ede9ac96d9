"""The GPU's drivers. They visit rows and pairs, and take every formula from the package above."""
