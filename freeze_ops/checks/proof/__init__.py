"""Proving a bundle on one run. prove.py tells the story."""
