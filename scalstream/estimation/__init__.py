"""From labels to figures: intervals, thresholds and drift."""
