"""Objectives turn one query's labels and scores into gradients and Hessians."""
