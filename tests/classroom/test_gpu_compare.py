import pytest

from tests.gpu.conftest import built_kernels, emulate, gpu, pretend, real_gpu  # noqa: F401
from tests.support import run


@pytest.mark.parametrize("table, tier", [("fast", "fused kernels"), ("reference", "plain CuPy")])
def test_both_gpu_tables_agree_with_the_readable_ops(gpu, table, tier):  # noqa: F811
    model = ["--fresh", "--layers", 1, "--width", 16, "--heads", 2]
    ran = run("audit", "12+34", *model, "--compare", table, "--device", "gpu", "--no-fallback")
    assert ran.status == 0 and tier in ran.out and "All 32 agree" in ran.out, ran
