"""Learned estimators: their training, saving and loading."""
