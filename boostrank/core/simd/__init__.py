"""Vectors of numbers for kernels: their arithmetic, their loads and stores, and a sort."""
