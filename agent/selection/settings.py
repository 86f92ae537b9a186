"""The `[selection]` table."""

from typing import Literal

from pydantic import Field, ValidationInfo, field_validator

from radio_backends.settings import Settings


class SelectionSettings(Settings):
    policy: str = "learner"
    profile: Literal["balanced", "calls", "bulk"] = "balanced"
    adequate_mbps: float = Field(default=1.0, gt=0, le=1e6)

    @field_validator("policy")
    @classmethod
    def _beside_the_file(cls, policy: str, info: ValidationInfo) -> str:
        is_file = ":" in policy and not policy.startswith("~")
        return str(info.context["folder"] / policy) if is_file and info.context else policy
