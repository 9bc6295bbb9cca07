"""Draws, their estimators and diagnostics, and their files."""
