"""What ``effort="best"`` does: try several models, and average the good ones into one forest."""
