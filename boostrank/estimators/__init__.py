"""The scikit-learn rankers and what goes with them."""
