"""Make a ranker of a model that LightGBM or XGBoost trained without boostrank."""
