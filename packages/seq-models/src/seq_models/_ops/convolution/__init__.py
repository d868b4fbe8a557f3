"""The short convolution and SiLU that precede a linear recurrence. W is the number of taps."""
