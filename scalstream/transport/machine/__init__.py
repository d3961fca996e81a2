"""The built-in machine judge: what it asks of a language model, and how."""
