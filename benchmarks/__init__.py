"""Benchmarks beside their peers. They ship in no package."""
