"""Listeners with TLS, mutual TLS, SCRAM and OAUTHBEARER for the local broker, on new keys."""

import json
import time
from pathlib import Path

import jwt
import trustme
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

USERS = {"scalstream": "scram-password-1", "limited": "scram-password-2"}
KEY_PASSWORD = "key-password-1"
MECHANISMS = ("SCRAM-SHA-256", "SCRAM-SHA-512")
PROTOCOLS = {"TLS": "SSL", "MUTUAL": "SSL", "SCRAM": "SASL_SSL", "OAUTH": "SASL_SSL"}
"""By listener."""
_LOGIN = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
ISSUER, AUDIENCE = "https://issuer.example", "kafka"
_OAUTH = "org.apache.kafka.common.security.oauthbearer"
_BEARER = "listener.name.oauth.oauthbearer"
_BEARER_LOGIN = f'{_OAUTH}.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="unused";'
PROPERTIES = f"""\
ssl.keystore.type=PEM
ssl.keystore.location=broker.pem
ssl.truststore.type=PEM
ssl.truststore.location=ca.pem
listener.name.mutual.ssl.client.auth=required
listener.name.scram.sasl.enabled.mechanisms={",".join(MECHANISMS)}
listener.name.scram.scram-sha-256.sasl.jaas.config={_LOGIN}
listener.name.scram.scram-sha-512.sasl.jaas.config={_LOGIN}
listener.name.oauth.sasl.enabled.mechanisms=OAUTHBEARER
{_BEARER}.sasl.jaas.config={_BEARER_LOGIN}
{_BEARER}.sasl.server.callback.handler.class={_OAUTH}.OAuthBearerValidatorCallbackHandler
{_BEARER}.connections.max.reauth.ms=3600000
sasl.oauthbearer.expected.issuer={ISSUER}
sasl.oauthbearer.expected.audience={AUDIENCE}
sasl.oauthbearer.clock.skew.seconds=0
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
allow.everyone.if.no.acl.found=true
super.users=User:ANONYMOUS
"""


def format_arguments() -> list[str]:
    """For Kafka's storage tool, which creates the users."""
    return [
        argument
        for name, password in USERS.items()
        for mechanism in MECHANISMS
        for argument in ("--add-scram", f"{mechanism}=[name={name},password={password}]")
    ]


def write_certificates(folder: Path) -> None:
    """ca.pem, other-ca.pem, broker.pem, client.pem and client.key, which has a password."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    trustme.CA().cert_pem.write_to_path(folder / "other-ca.pem")
    server, client = authority.issue_cert("127.0.0.1"), authority.issue_cert("client.example")
    chain = server.cert_chain_pems[0].bytes()
    (folder / "broker.pem").write_bytes(_pkcs8(server, serialization.NoEncryption()) + chain)
    client.cert_chain_pems[0].write_to_path(folder / "client.pem")
    locked = serialization.BestAvailableEncryption(KEY_PASSWORD.encode())
    (folder / "client.key").write_bytes(_pkcs8(client, locked))


def write_token_keys(folder: Path) -> str:
    """issuer.key, and its public half for the broker, whose URL is returned."""
    key, form = rsa.generate_private_key(65537, 2048), serialization.PrivateFormat.PKCS8
    pem = key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption())
    (folder / "issuer.key").write_bytes(pem)
    public = jwt.algorithms.RSAAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": "1"}
    (folder / "jwks.json").write_text(json.dumps({"keys": [public]}))
    return (folder / "jwks.json").absolute().as_uri()


def signed_token(folder: Path, seconds: int, audience: str = AUDIENCE) -> str:
    now = int(time.time())
    claims = {"iss": ISSUER, "aud": audience, "sub": "scalstream", "iat": now, "exp": now + seconds}
    return jwt.encode(claims, (folder / "issuer.key").read_bytes(), "RS256", {"kid": "1"})


def _pkcs8(leaf: trustme.LeafCert, lock: serialization.KeySerializationEncryption) -> bytes:
    key = serialization.load_pem_private_key(leaf.private_key_pem.bytes(), None)
    return key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, lock)
