"""What every layer shares: errors, words as codes, labels, hypotheses and the result's records."""
