"""The experiments of the ball-mill paper."""
