"""What LightGBM and XGBoost hand to an objective or a metric, and the traps in it."""
