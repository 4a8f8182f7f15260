import pytest
import torch

from cineseg.inference.runtimes.precision import fast_dtype


@pytest.mark.parametrize(
    ("variable", "limit", "expected"),
    [
        ("ONEDNN_MAX_CPU_ISA", "AVX2", torch.float32),
        ("DNNL_MAX_CPU_ISA", "avx2", torch.float32),
        ("ONEDNN_MAX_CPU_ISA", "AVX512_CORE_VNNI", torch.float32),
        ("ONEDNN_MAX_CPU_ISA", "AVX512_CORE_BF16", torch.bfloat16),
        ("ONEDNN_MAX_CPU_ISA", "", torch.bfloat16),
    ],
)
def test_a_cpu_with_bfloat16_uses_it_unless_onednn_is_limited(variable, limit, expected, monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    for name in ("ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv(variable, limit)
    assert fast_dtype(torch.device("cpu")) == expected
