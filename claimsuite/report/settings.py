"""Settings as flat text, so that two arms can be laid side by side."""

import shlex
from collections.abc import Mapping
from typing import Any

import attrs

from claimsuite.claim.describe import describe
from claimsuite.study.experiment import ArmPlan
from claimsuite.study.options import Options


def flatten(prefix: str, value: Any) -> dict[str, str]:
    return {
        f"{prefix}.{field.name}": describe(getattr(value, field.name)) for field in attrs.fields(type(value))
    }


def arm_settings(arm: ArmPlan) -> dict[str, str]:
    """List only the settings that take effect on this kind of arm."""
    settings = {"arm": describe(arm.subject)}
    if not arm.models:
        return settings
    model = arm.model()
    settings |= flatten("model", arm.scale.model) | {
        "model.id": model.files.id,
        "model.precision": model.precision,
    }
    if arm.method:
        settings |= flatten("method", arm.method) | flatten("train", arm.scale.train)
        settings["train.lr"] = describe(float(arm.scale.train.rate_for(arm.method)))
    return settings | flatten("test", arm.scale.test)


def override_flags(overrides: Mapping[str, Any]) -> list[str]:
    def flag(name: str, value: Any) -> list[str]:
        text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
        return (
            [f"--claim-{name}", text]
            if name in ("model", "seeds", "steps")
            else ["--claim-set", f"{name}={text}"]
        )

    return [shlex.join(flag(name, value)) for name, value in overrides.items()]


def command(address: str, scale: str, options: Options) -> str:
    """What repeats a claim. `address` is its pytest id."""
    words = ["pytest", address, "--claim-scale", scale]
    words += ["--claim-device", options.device] if options.device else []
    words += ["--claim-sampler", options.sampler] if options.sampler != "native" else []
    words += ["--claim-force"] if options.force else []
    return " ".join([shlex.join(words), *override_flags(options.overrides)])
