"""The JSON documents that `kb` reads and writes, as pydantic models. `schemas/` comes from them."""

from pydantic import BaseModel, ConfigDict


class Document(BaseModel):
    """A JSON object with exactly the declared fields."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
