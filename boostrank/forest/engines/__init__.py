"""Search engines' model files: a writer for each, and a reader that follows the engine's rules."""
