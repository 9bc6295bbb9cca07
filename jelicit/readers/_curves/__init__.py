"""The layouts of curves."""
