"""The prior and the collapsed likelihood."""
