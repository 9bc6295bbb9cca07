"""From a table to findings. The command line, the reports and the app only show them."""
