"""The means of n-gram heads (Akyürek et al. 2024). N is the highest order."""
