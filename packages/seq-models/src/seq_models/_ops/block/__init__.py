"""A whole transformer block: attention and the MLP, with their normalisations and residuals."""
