"""Learners: two that ask (L* and Kearns-Vazirani), and a passive one that only reads."""
