"""Compiling, devices, threads, and the way in from the host."""
