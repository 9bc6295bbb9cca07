"""The Gaussian surrogate of a fit with another family, or with groups."""
