"""The threads of `coordinate` and `screen`."""
