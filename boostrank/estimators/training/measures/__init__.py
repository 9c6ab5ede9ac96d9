"""What a ranker is judged by: one of our metrics, its mean over goals, or the user's function."""
