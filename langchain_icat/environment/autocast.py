"""Keep float32 as float32, even inside the application's own autocast."""

import torch


def without_autocast(device: str = "cpu") -> torch.autocast:
    """Return a context that switches autocast off for a device."""
    return torch.autocast(torch.device(device).type, enabled=False)
