"""The login of the servers that we start. Whoever has it can run code as the server's user."""

import os
import secrets
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from prefect.settings import get_current_settings

from lvqfro.errors import InputError

FILE_NAME = "lvqfro-login"


def private_home() -> Path:
    """Prefect's home. It holds the database, so a new one is closed to other users."""
    home = get_current_settings().home
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=home).close()
    except OSError as error:
        raise InputError(
            f"Cannot write to {home}: {error.strerror}. Set PREFECT_HOME to a folder of your own."
        ) from None
    return home


def login_file() -> Path | None:
    """Where the generated login is kept, or None if Prefect's settings give one."""
    return None if get_current_settings().server.api.auth_string else private_home() / FILE_NAME


def read_login() -> str:
    """The `user:password`. It is generated once, so that browsers and workers outlast a restart."""
    if chosen := get_current_settings().server.api.auth_string:
        return chosen.get_secret_value()
    file = private_home() / FILE_NAME
    # The draft is private from its first byte, and of two first runs only one can link it.
    with tempfile.NamedTemporaryFile("w", dir=file.parent) as draft, suppress(FileExistsError):
        print(f"lvqfro:{secrets.token_urlsafe(24)}", file=draft, flush=True)
        os.link(draft.name, file)
    status = file.stat()
    if status.st_uid != os.getuid() or status.st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        raise InputError(f"Other users have access to {file}. Delete it, to get a new password.")
    login = file.read_text().strip()
    _, _, password = login.partition(":")
    if not password:
        raise InputError(f"{file} must hold user:password. Delete it, to get a new password.")
    return login
