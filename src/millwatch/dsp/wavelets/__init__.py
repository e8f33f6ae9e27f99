"""The Morse wavelet transform and its scalogram."""
