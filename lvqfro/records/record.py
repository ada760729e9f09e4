"""The base of all that a manifest stores."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    # By default NaN would be written as null, which does not read back as a number.
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings")
