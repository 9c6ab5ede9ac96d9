"""How an objective answers when LightGBM's or XGBoost's own API calls it."""
