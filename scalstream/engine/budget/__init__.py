"""How many labels may be asked for."""
