"""From evidence to figures, thresholds and drift."""
