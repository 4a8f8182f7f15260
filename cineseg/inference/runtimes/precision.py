"""Which number format is fast on a device."""

import torch


def fast_dtype(device: torch.device, training: bool = False) -> torch.dtype:
    """A 16-bit format where the hardware has one. Training avoids float16, whose gradients need scaling."""
    if device.type == "cuda" and not training:
        return torch.float16
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.cpu._is_avx512_bf16_supported()
        # ONEDNN_MAX_CPU_ISA can forbid what the CPU has, to torch and OpenVINO alike.
        native = native and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    reduced = dtype != torch.float32
    return torch.autocast(device.type, dtype if reduced else None, enabled=reduced)
