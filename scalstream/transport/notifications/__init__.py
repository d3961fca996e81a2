"""Carries notifications to webhooks, and through Apprise to Slack, Teams and mail."""
