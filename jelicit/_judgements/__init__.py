"""What all elicitation shares: judgements, their status and screening, weights and exports."""
