"""From the arguments of ``fit`` to a trained model."""
