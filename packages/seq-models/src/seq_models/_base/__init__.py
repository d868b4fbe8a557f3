"""What every layer uses: the errors, the data and its checks, and seeding."""
