"""Watch a text stream for rare threats, and know how much of them you catch."""
