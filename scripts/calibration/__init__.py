"""Fits the chip files to measured times, and reports their accuracy."""
