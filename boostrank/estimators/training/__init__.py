"""From a ranker's options and data to a trained model. Start reading at pipeline.py."""
