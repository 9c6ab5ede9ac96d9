"""The fast scorer. `scorer.py` says how it works."""
