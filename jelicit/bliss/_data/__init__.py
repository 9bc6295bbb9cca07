"""From users' arrays to sufficient statistics."""
