"""Chooses the device and the precision that a claim's models run in."""

from claimsuite.claim.arms import Arm
from claimsuite.claim.claim import Claim
from claimsuite.claim.scale import Model, Scale
from claimsuite.errors import DeclarationError
from claimsuite.model import NATIVE_FAMILIES
from claimsuite.model.files import ModelFiles, locate
from claimsuite.model.spec import ModelSpec
from claimsuite.study.options import Options
from claimsuite.workers.devices import cpu_multiplies_bfloat16, default_device, gpus_multiply_bfloat16


def device_of(claim: Claim, scale: Scale, options: Options) -> str:
    """One core trains the toy as fast as a whole H100 does, so by default it stays on the CPU."""
    if options.gpu or options.device:
        return (options.device or "cuda").partition(":")[0]

    def is_plain_toy(arm: Arm) -> bool:
        model, elsewhere = arm.applied_to(scale).model, arm.kind.trained and not arm.kind.method
        return not elsewhere and (model.id, model.precision, model.gpus) == ("toy", "float32", 1)

    arms = [arm for arm in claim.arms.values() if arm.kind.sampled]
    stays = options.sampler == "native" and not options.ray and all(map(is_plain_toy, arms))
    return "cpu" if stays else default_device()


def model_spec(declared: Model, device: str, options: Options, download: bool) -> ModelSpec:
    if declared.gpus > 1 and (options.sampler != "native" or (options.ray and device == "cuda")):
        raise DeclarationError(
            f"{declared.id} is declared with gpus={declared.gpus}, which needs the native sampler and the "
            "GPUs of this machine. Leave out --claim-sampler and --claim-ray, or add "
            "--claim-set model.gpus=1."
        )
    files = locate(declared.id, declared.revision, download=download)
    return ModelSpec(
        files=files,
        thinking=declared.thinking,
        precision=_precision(declared, files, device, options),
        lora_rank=declared.lora_rank,
        checkpointing=declared.checkpointing,
        device=device,
        sampler=options.sampler,
        gpus=declared.gpus,
        trained=declared.trained,
    )


def _precision(model: Model, files: ModelFiles, device: str, options: Options) -> str:
    if model.precision == "auto":
        able = device == "cuda" and (
            options.ray or options.gpu or gpus_multiply_bfloat16(options.device or device)
        )
        return "bfloat16" if able else "float32"
    if model.precision == "cpu-bfloat16":
        # Only the native code on one CPU rounds the weights without losing small updates.
        dithers = device == "cpu" and model.gpus == 1 and files.architecture in NATIVE_FAMILIES
        return "bfloat16" if dithers and cpu_multiplies_bfloat16() else "float32"
    return model.precision
