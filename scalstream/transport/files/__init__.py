"""Files as a source and a sink, and files of labels."""
