"""A machine judge: what it is asked, what it has said, and what follows from that."""
