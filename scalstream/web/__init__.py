"""HTTP: metrics, health checks and the API."""
