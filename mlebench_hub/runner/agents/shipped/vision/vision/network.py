"""A timm model with its weights, which turns squares of pixels into the heads' outputs."""

import argparse
import math
from pathlib import Path
from typing import Any

import timm
import torch
from huggingface_hub import hf_hub_download
from torch import Tensor, nn
from torch.nn import functional

from mlebench_hub.common.files import digest_of
from mlebench_hub.errors import UsageError

MOUNTED_WEIGHTS = Path("/weights")
WEIGHTS_FILE = "model.safetensors"
MAX_SHIFT, MAX_ZOOM, MAX_TURN = 0.1, 0.1, math.radians(10)  # a shift of 1 is half the picture


class Network(nn.Module):  # type: ignore[misc]
    def __init__(self, settings: argparse.Namespace) -> None:
        super().__init__()
        self.backbone: Any = _backbone(settings.model, settings.weights)
        config = self.backbone.pretrained_cfg
        self.fixed_side = config["input_size"][-1] if config.get("fixed_input_size") else None
        self.side = 0  # of what the backbone sees
        self.head: nn.Module = nn.Identity()
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.dtype = _precision(settings.precision, self.device)
        self._flips = settings.flip == "true"
        self._mean, self._std = (
            255 * torch.tensor(config[name], device=self.device).view(3, 1, 1)
            for name in ("mean", "std")
        )
        self.to(self.device, memory_format=torch.channels_last)
        name = torch.cuda.get_device_name() if self.device.type == "cuda" else "the CPU"
        print(f"Running on {name}, in {str(self.dtype).removeprefix('torch.')}.")

    def add_head(self, prior: Tensor) -> None:
        """It starts with the prior, so that the first steps do not wreck the pretrained layers."""
        width = getattr(self.backbone, "head_hidden_size", None) or self.backbone.num_features
        self.head = head = nn.Linear(width, len(prior), device=self.device)
        nn.init.zeros_(head.weight)
        head.bias.data.copy_(prior)

    def forward(self, pixels: Tensor) -> Tensor:
        """From bytes of (rows, slices, side, side, 3). Each feature is its slices' maximum."""
        rows, slices = pixels.shape[:2]
        squares = pixels.to(self.device).flatten(0, 1).permute(0, 3, 1, 2).float()
        squares = (self._resampled(squares, slices) - self._mean) / self._std
        with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
            features = self.backbone(squares.contiguous(memory_format=torch.channels_last))
        outputs: Tensor = self.head(features.float().view(rows, slices, -1).amax(1))
        return outputs

    def _resampled(self, squares: Tensor, slices: int) -> Tensor:
        """In training, each row is also shifted, zoomed and turned a little."""
        if not self.training:
            return functional.interpolate(squares, self.side, mode="bilinear")
        noise = 2 * torch.rand(5, len(squares) // slices, device=self.device) - 1
        x, y, zoom, turn, mirror = noise.repeat_interleave(slices, 1)
        cos, sin = (
            (1 + MAX_ZOOM * zoom) * part(MAX_TURN * turn) for part in (torch.cos, torch.sin)
        )
        way = torch.where(mirror < 0, -1, 1) if self._flips else 1
        maps = torch.stack([way * cos, -sin, MAX_SHIFT * x, way * sin, cos, MAX_SHIFT * y], 1)
        shape = [len(squares), 3, self.side, self.side]
        grid = functional.affine_grid(maps.view(-1, 2, 3), shape, align_corners=False)
        return functional.grid_sample(squares, grid, padding_mode="border", align_corners=False)


def _precision(name: str, device: torch.device) -> torch.dtype:
    if name == "auto" and device.type == "cuda":
        name = "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"
    dtype: torch.dtype = getattr(torch, "float32" if name == "auto" else name)
    return dtype


def _backbone(name: str, weights: str) -> nn.Module:
    try:
        config = timm.models.get_pretrained_cfg(name, allow_unregistered=False)
    except RuntimeError:
        hint = "Name one as timm does, such as --set model=resnet50.a1_in1k."
        raise UsageError(f"timm has no pretrained model {name!r}.", hint=hint) from None
    if weights.lower() == "none":
        print(f"Training {name} from random weights, as was asked.")
        return timm.create_model(name, num_classes=0)
    path = _find_weights(name, getattr(config, "hf_hub_id", None) or f"timm/{name}", weights)
    try:
        overlay = {"file": str(path), "custom_load": False}
        model = timm.create_model(name, True, num_classes=0, pretrained_cfg_overlay=overlay)
    except Exception as error:
        hint = "Download the file again, or name its model with --set model=NAME."
        raise UsageError(f"{path} does not hold weights of {name}.", hint=hint) from error
    print(f"Fine-tuning {name} from {path}, whose SHA-256 is {digest_of(path)}.")
    return model


def _find_weights(name: str, repo: str, weights: str) -> Path:
    """A folder is a cache of the Hub's client, a model's own folder, or holds such folders."""
    place = MOUNTED_WEIGHTS if weights == "auto" else Path(weights)
    cached = f"models--{repo.replace('/', '--')}/snapshots/*"
    folders = (cached, f"hub/{cached}", repo, name, ".")
    found = (path for folder in folders for path in place.glob(f"{folder}/{WEIGHTS_FILE}"))
    if path := place if place.is_file() else next(found, None):
        return path
    hint = (
        f"Run `hf download {repo} --cache-dir DIR`, and pass --mount DIR:/weights. If DIR is "
        "mounted elsewhere, or there is no sandbox, give its full path as --set weights=DIR. Or "
        "pass --allow-host huggingface.co --allow-host '*.hf.co'."
    )
    if weights != "auto":
        raise UsageError(f"{place} has no weights of {name}.", hint=hint)
    try:
        return Path(hf_hub_download(repo, WEIGHTS_FILE))
    except Exception as error:
        message = f"The weights of {name} are not mounted, and the Hub did not give them"
        raise UsageError(f"{message} ({type(error).__name__}).", hint=hint) from error
