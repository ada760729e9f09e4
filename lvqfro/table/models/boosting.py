"""LightGBM, for the rest of the package: its wheel needs a library that slim systems lack."""

from lvqfro.errors import InputError

try:
    import lightgbm  # noqa: TID251
except OSError as error:
    raise InputError(
        f"LightGBM cannot load ({str(error).splitlines()[0]}). Install the system's OpenMP: "
        "`apt-get install libgomp1` on Debian and Ubuntu, `dnf install libgomp` on Fedora and "
        "Red Hat, or `brew install libomp` on macOS."
    ) from None

__all__ = ["lightgbm"]
