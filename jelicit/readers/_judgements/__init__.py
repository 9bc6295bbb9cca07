"""The layouts of judgements."""
