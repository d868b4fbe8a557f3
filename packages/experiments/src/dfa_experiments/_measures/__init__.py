"""Measurements that studies share."""
