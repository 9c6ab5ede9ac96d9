"""Compile kernels, and run them over queries on several threads."""
