"""A stack's credentials: a certificate authority in one file, which signs each machine's own."""

import os
import secrets
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from peppy_schema import is_name

from .._errors import StackError
from .federation import Federation, Place

_Key = ec.EllipticCurvePrivateKey
_MAX_FILE_BYTES = 65536

# A robot with no clock battery wakes up in 1970, and a stack must not expire in the field.
_VALID = datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC)


def federate(
    file: str | os.PathLike[str],
    name: str,
    listen: str | None = None,
    peers: Mapping[str, str] | None = None,
    *,
    new: bool = False,
) -> None:
    """Make this machine the core node `name`, under the credentials in `file`.

    `new` creates the file. Its key is not kept here, so it is needed again only to change the
    settings. `listen` and each peer are `HOST[:PORT]`. Raises `StackError`.
    """
    places = {peer: Place.parse(place) for peer, place in (peers or {}).items()}
    own = None if listen is None else Place.parse(listen)
    for each in (name, *places):
        if not is_name(each) or each in ("_", "self") or len(each) > 63:
            raise StackError(
                f"`{each}` cannot name a core node: use at most 63 ASCII letters, digits, `_` "
                "and `-`, other than `self` and `_`"
            )
    if name in places:
        raise StackError(f"`{name}` cannot be both this machine and a peer")
    if new:
        _create(Path(file))
    authority, signer = _read(Path(file))
    key = ec.generate_private_key(ec.SECP256R1())
    host = x509.DNSName(own.host if own else "peppy.invalid")
    uses = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
    certificate = (
        _unsigned(_named(name), authority.subject, key, signs=False)
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(own.ip) if own and own.ip else host]), False
        )
        .add_extension(x509.ExtendedKeyUsage(uses), False)
        .sign(signer, hashes.SHA256())
    )
    Federation(name, _pem(authority), _pem(certificate), _pem(key), own, places).save()


def _create(file: Path) -> None:
    key, name = ec.generate_private_key(ec.SECP256R1()), _named(f"Peppy {secrets.token_hex(8)}")
    authority = _unsigned(name, name, key, signs=True).sign(key, hashes.SHA256())
    try:
        with open(file, "x", opener=partial(os.open, mode=0o600)) as output:
            output.write(_pem(authority) + _pem(key))
    except FileExistsError:
        raise StackError(f"{file} exists already; leave out `--new` to use it") from None
    except OSError as error:
        raise StackError(f"cannot write {file}: {error.strerror}") from None


def _read(file: Path) -> tuple[x509.Certificate, _Key]:
    try:
        with open(file, "rb") as opened:
            pem = opened.read(_MAX_FILE_BYTES)
        authority = x509.load_pem_x509_certificate(pem)
        key = serialization.load_pem_private_key(pem, None)
        if isinstance(key, _Key) and key.public_key() == authority.public_key():
            return authority, key
    except OSError as error:
        raise StackError(
            f"cannot read {file}: {error.strerror}; copy it from the stack's first machine, "
            "or create it with `--new`"
        ) from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        pass
    raise StackError(f"{file} does not hold credentials as `--new` writes them; copy it again")


def _named(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _unsigned(
    subject: x509.Name, issuer: x509.Name, key: _Key, signs: bool
) -> x509.CertificateBuilder:
    serial = x509.random_serial_number()
    builder = x509.CertificateBuilder(issuer, subject, key.public_key(), serial, *_VALID)
    return builder.add_extension(x509.BasicConstraints(signs, None), True)


def _pem(item: x509.Certificate | _Key) -> str:
    encoding = serialization.Encoding.PEM
    if isinstance(item, x509.Certificate):
        return item.public_bytes(encoding).decode()
    plain = serialization.NoEncryption()
    return item.private_bytes(encoding, serialization.PrivateFormat.PKCS8, plain).decode()
