from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """A table of a TOML file. An unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
