"""Labelled words of regular languages."""
