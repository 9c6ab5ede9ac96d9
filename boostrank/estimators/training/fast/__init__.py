"""What ``effort="fast"`` does to save time: other defaults, and fewer rows."""
