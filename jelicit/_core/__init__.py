"""What every package shares: errors, arrays, results, text and files."""
