"""The settings for each of the test broker's secure listeners."""

from scripts.broker_security import KEY_PASSWORD, USERS


def client_settings(broker, listener, user="scalstream"):
    tls = {"security_protocol": "SSL", "ssl_cafile": str(broker.folder / "ca.pem")}
    own = {
        "TLS": {},
        "MUTUAL": {
            "ssl_certfile": str(broker.folder / "client.pem"),
            "ssl_keyfile": str(broker.folder / "client.key"),
            "ssl_password": KEY_PASSWORD,
        },
        "SCRAM": {
            "security_protocol": "SASL_SSL",
            "sasl_mechanism": "SCRAM-SHA-512",
            "sasl_plain_username": user,
            "sasl_plain_password": USERS[user],
        },
    }
    return tls | own[listener]
