"""Least-squares solutions for a batch of problems."""
