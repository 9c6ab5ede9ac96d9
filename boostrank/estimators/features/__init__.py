"""From a frame or an array to the matrix that a model reads."""
