"""The one course of an extraction, whatever kind of machine it learns."""
