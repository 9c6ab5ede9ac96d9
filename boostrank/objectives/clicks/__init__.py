"""Learn from clicks, which favour the rows that were shown first."""
