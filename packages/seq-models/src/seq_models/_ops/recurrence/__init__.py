"""The Elman and LSTM recurrences over a whole sequence."""
