"""What kafka-python's AWS_MSK_IAM needs. Without these checks, each lack looks like a timeout."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from scalstream.transport.ports import UnavailableError

MECHANISM = "AWS_MSK_IAM"


def check_settings(options: Mapping[str, Any]) -> None:
    if not find_spec("botocore"):
        raise ValueError(f"{MECHANISM} needs an extra: pip install 'scalstream[msk]'")
    if options["security_protocol"] != "SASL_SSL":
        raise ValueError(f'{MECHANISM} needs kafka.client.security_protocol = "SASL_SSL"')


def check_credentials() -> None:
    """A role's credentials come over the network, so a lack of them may pass."""
    from botocore.exceptions import BotoCoreError, ClientError
    from botocore.session import Session

    try:
        session = Session()
        if not session.get_config_variable("region"):
            raise ValueError(f"{MECHANISM} needs the cluster's region in AWS_DEFAULT_REGION")
        if (credentials := session.get_credentials()) is None:
            raise UnavailableError(
                f"{MECHANISM} finds no AWS credentials in the environment, a profile or a role"
            )
        credentials.get_frozen_credentials()
    except (BotoCoreError, ClientError) as error:
        raise UnavailableError(f"{MECHANISM} cannot get AWS credentials: {error}") from None
