"""This module identifies the caller, who is the holder of an API key, or the subject of a JWT."""

import binascii
import hmac
import re
from base64 import b64decode
from collections.abc import Mapping
from hashlib import sha256
from typing import Any

from cdrisk.contracts.errors import CdriskError
from cdrisk.contracts.hosts import is_loopback
from cdrisk.contracts.settings import Settings, read_secret

SHORTEST_KEY = 16
# HMAC is left out, as a public key must never serve as a shared secret.
ALGORITHMS = {
    "RSA": ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"],
    "EC": ["ES256", "ES384", "ES512"],
    "Ed": ["EdDSA"],
}
_HOOKS_URL = re.compile(r"(?P<base>https?://.+?)/cds-services(?:/[^/]+)?/?")


class Authenticator:
    def __init__(self, settings: Settings) -> None:
        self._keys = _api_keys(read_secret(settings.api_keys, settings.api_keys_file))
        self._jwt_keys = _jwt_keys(settings)
        self._issuer, self._audience = settings.jwt_issuer, settings.jwt_audience or ""
        self.is_required = bool(self._keys or self._jwt_keys)
        if not self.is_required and not is_loopback(settings.host):
            raise CdriskError(
                f"cdrisk will not listen on {settings.host} without authentication. "
                "Set api_keys, api_keys_file or jwt_key_file, as docs/security.md tells."
            )

    def caller(self, headers: Mapping[bytes, bytes], path: str) -> str | None:
        """None means that the request must be refused."""
        if not self.is_required:
            return "anonymous"
        token = headers.get(b"x-api-key") or _token(headers.get(b"authorization", b""))
        digest = sha256(token).digest()
        holders = [caller for caller, key in self._keys if hmac.compare_digest(key, digest)]
        return f"key:{holders[0]}" if holders else self._subject(token, path)

    def _subject(self, token: bytes, path: str) -> str | None:
        for key, algorithms in self._jwt_keys:
            import jwt

            audiences = _audiences(self._audience, path)
            try:
                claims = jwt.decode(
                    token, key, algorithms, {"require": ["exp"]}, audience=audiences, issuer=self._issuer, leeway=30
                )
            except jwt.PyJWTError:
                continue
            return f"jwt:{claims.get('sub', claims['iss'])}"
        return None


def _audiences(setting: str, path: str) -> list[str]:
    """List the audiences that a token for `path` may name. The caller chooses the Host header, so that is not used."""
    hooks = _HOOKS_URL.fullmatch(setting)
    endpoint = (hooks["base"] if hooks else setting.rstrip("/")) + path
    names_another_endpoint = hooks and setting.rstrip("/") != endpoint
    return [endpoint] if names_another_endpoint else [endpoint, setting]


def _token(authorization: bytes) -> bytes:
    scheme, _, credentials = authorization.partition(b" ")
    if scheme.lower() == b"basic":  # A browser asks its user for the key, and sends it as the password.
        try:
            return b64decode(credentials).partition(b":")[2]
        except binascii.Error:
            return b""
    return credentials.strip() if scheme.lower() == b"bearer" else b""


def _api_keys(text: str | None) -> list[tuple[str, bytes]]:
    if text is None:
        return []
    pairs = [entry.strip().partition(":") for entry in re.split(r"[,\n]", text) if entry.strip()]
    if not pairs or not all(caller and len(key.strip()) >= SHORTEST_KEY for caller, _, key in pairs):
        raise CdriskError(f"Each API key is written caller:key, with a key of {SHORTEST_KEY} characters or more.")
    return [(caller.strip(), sha256(key.strip().encode()).digest()) for caller, _, key in pairs]


def _jwt_keys(settings: Settings) -> list[tuple[Any, list[str]]]:
    if settings.jwt_key_file is None:
        return []
    if not (settings.jwt_issuer and settings.jwt_audience):
        raise CdriskError("With jwt_key_file, set jwt_issuer and jwt_audience, or others' tokens would be let in.")
    import jwt
    from cryptography.hazmat.primitives.serialization import load_pem_public_key

    text = settings.jwt_key_file.read_text(encoding="utf-8-sig")
    try:
        is_set = text.lstrip().startswith("{")
        keys = (
            [jwk.key for jwk in jwt.PyJWKSet.from_json(text).keys] if is_set else [load_pem_public_key(text.encode())]
        )
        return [
            (key, next(names for kind, names in ALGORITHMS.items() if type(key).__name__.startswith(kind)))
            for key in keys
        ]
    except (ValueError, StopIteration, jwt.PyJWTError):
        raise CdriskError(
            "jwt_key_file must hold an RSA, EC or EdDSA public key in PEM, or a JWK set of them."
        ) from None
