"""The alerts that the inbox shows, with their search index and what people did about them."""
