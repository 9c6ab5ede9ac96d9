"""Results as HTML: whole pages, and tables for notebooks."""
