"""Commissioning one machine in one folder: the labels and models that are kept there, and the jobs that make them."""
