"""Scans propose the frequencies that deserve a closer look."""
