"""The moves, NUTS and the chains that they drive."""
