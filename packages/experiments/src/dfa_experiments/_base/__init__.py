"""What every other layer uses: errors, stored records, identity and users' code."""
