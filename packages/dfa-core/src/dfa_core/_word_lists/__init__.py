"""Lists of words, labelled or bare, in the forms that people keep them."""
