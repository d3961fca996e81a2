"""Which arrivals are kept and which are labelled: keys, reservoir, ranks and budget."""
