"""What was asked of people, and what they answered."""
