import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lvqfro.errors import InputError
from lvqfro.sources import is_database, without_password


@pytest.mark.parametrize(
    "address",
    [
        "data/a.csv",
        "/mail/me@example.org/10:30.csv",
        "s3://bucket/a:b@c.csv",
        "postgresql://me@host:5432/shop?sslmode=require",
        "postgresql://[::1]:5432/shop",
        "sqlite:///shop.db",
        "env:SHOP",
    ],
)
def test_an_address_without_a_password_is_kept(address):
    assert without_password(address) == address


def test_only_the_password_is_dropped():
    assert without_password("postgresql://me:pw@host:5432/shop") == "postgresql://me@host:5432/shop"


@given(
    st.sampled_from(
        [
            "postgresql://me:{}@host/shop",
            "postgresql+psycopg2://me:{}@host:5432",
            "postgresql:/me:{}@host",
            "postgresql//me:{}@host",
            "jdbc:postgresql://me:{}@host",
            "me:{}@host/shop",
            "postgresql://host:5432/shop?password={}",
            "host=db password='{}'",
        ]
    ),
    st.text("@/:?#&=[] %"),
)
def test_no_part_of_a_password_is_left(template, marks):
    shown = without_password(template.format(f"FIRST{marks}LAST"))
    assert "FIRST" not in shown and "LAST" not in shown


@pytest.mark.parametrize(
    "address",
    ["mysql://me:SECRET@host/shop", "me:SECRET@host/shop", "postgresql://me:SECRET/shop"],
)
def test_a_refusal_holds_no_password(opened, address):
    with pytest.raises(InputError) as caught:
        opened(address, table="t")
    assert "SECRET" not in f"{caught.value} {caught.value.__context__}"


def test_databases_are_told_from_files():
    assert all(
        map(is_database, ["postgres://h/d", "postgresql+psycopg2://h", "sqlite:///a", "a.DB"])
    )
    assert not any(map(is_database, ["postgres.csv", "s3://bucket/a.parquet"]))


def test_an_address_can_be_held_in_a_variable(opened, saved):
    path = saved("x,y\n1,a\n")
    assert opened("env:TABLE_PATH", secrets={"TABLE_PATH": str(path)}).address == str(path)
    with pytest.raises(InputError, match="'TABLE_PATH' is not set"):
        opened("env:TABLE_PATH")


def test_showing_an_address_does_not_load_arrow():
    code = "import sys; from lvqfro.sources import is_database; sys.exit('pyarrow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
