"""The experiments of the crusher paper."""
