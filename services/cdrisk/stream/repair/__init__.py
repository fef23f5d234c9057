"""What an operator runs to bring charts back in line with the lab topics."""
