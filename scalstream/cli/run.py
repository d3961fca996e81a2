import sys

from scalstream.cli.options import DEFAULT_CONFIG, ConfigFile
from scalstream.cli.terminal import say


def run(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Run the daemon. SIGTERM stops it, and SIGHUP reloads the watches."""
    from scalstream.config.loading import load_config

    # First, so that a mistake is reported without waiting for the heavy imports.
    settings = load_config(config)

    from scalstream.daemon import service

    service.run(config, settings)
    if settings.files and sys.stdout.isatty():
        say(f"Alerts and label requests are in {settings.files.output}. Next: scalstream status")
