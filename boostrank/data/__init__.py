"""Reading, splitting and simulating ranking data."""
