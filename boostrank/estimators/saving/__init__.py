"""The model file, and exports for other runtimes."""
