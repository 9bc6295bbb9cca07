"""Files and data frames as rows of cells."""
