"""What the CUDA libraries that users install can show without a GPU."""

import ctypes
import inspect
import re
from importlib.resources import files
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.gpu.stand_in import array
from tests.gpu.stand_in.card import Card, Stream
from tests.gpu.stand_in.cupy import contents
from tinyarith.backends.gpu import cublas
from tinyarith.backends.gpu.launcher import compiler_options, signatures, source_of

pytestmark = pytest.mark.kernels
FILES = sorted(
    p.name[:-3] for p in files("tinyarith.backends.gpu").joinpath("kernels").iterdir() if p.name[-3:] == ".cu"
)
TARGETS = [(75, "fp16"), (75, "float32"), (80, "bf16"), (90, "bf16")]
NO_WHEELS = 'needs the CUDA wheels: pip install ".[gpu]"'


@pytest.fixture(scope="module")
def cupy():
    return pytest.importorskip("cupy", reason=NO_WHEELS, exc_type=ImportError)


@pytest.fixture(scope="module")
def headers(cupy):
    from cuda.pathfinder import find_nvidia_header_directory

    found = {name: find_nvidia_header_directory(name) for name in ("cudart", "cublas")}
    return found if all(found.values()) else pytest.skip(NO_WHEELS)


@pytest.fixture(scope="module")
def compile_for(headers):
    """CuPy's own route needs a driver. This one passes the same options to the same compiler."""
    from cupy_backends.cuda.libs import nvrtc

    try:
        nvrtc.getVersion()
    except Exception:
        pytest.skip(NO_WHEELS)

    def compile(capability, source, options):
        program = nvrtc.createProgram(source, "kernel.cu", [], [])
        added = ("-ftz=true", "--device-as-default-execution-space", f"-I{headers['cudart']}", "--ptxas-options=-v")
        try:
            nvrtc.compileProgram(program, [*options, *added, f"-arch=sm_{capability}"])
        except nvrtc.NVRTCError:
            raise RuntimeError(nvrtc.getProgramLog(program)) from None
        else:
            return nvrtc.getProgramLog(program)
        finally:
            nvrtc.destroyProgram(program)

    return compile


@pytest.mark.parametrize(("capability", "real"), TARGETS)
def test_every_kernel_compiles_and_keeps_its_arrays_in_registers(compile_for, capability, real):
    for file in FILES:
        if (file, real) == ("attention_tiles", "float32"):
            continue  # tensor cores take 16 bits
        constants = dict(WIDTH=384, HEAD_WIDTH=16 if file == "attention_loops" else 64)
        log = compile_for(capability, source_of(file), compiler_options(real, constants))
        assert set(re.findall(r"entry function '(\w+)'", log)) == signatures(file).keys()
        assert set(re.findall(r"(\d+) bytes stack frame", log)) == {"0"}, log
        assert "warning" not in log


@pytest.mark.parametrize(
    ("file", "real", "constants"),
    [
        ("layer_norm", "fp16", dict(WIDTH=8)),
        ("layer_norm", "fp16", dict(WIDTH=1024)),
        ("attention_tiles", "fp16", dict(HEAD_WIDTH=8)),
        ("attention_tiles", "fp16", dict(HEAD_WIDTH=128)),
        ("attention_loops", "fp16", dict(HEAD_WIDTH=1)),
        ("attention_loops", "float32", dict(HEAD_WIDTH=64)),
    ],
)
def test_other_shapes_compile(compile_for, file, real, constants):
    log = compile_for(75, source_of(file), compiler_options(real, constants))
    assert set(re.findall(r"entry function '(\w+)'", log)) == signatures(file).keys()


def test_the_assembler_is_reached_and_refuses_bf16_on_a_t4(compile_for):
    with pytest.raises(RuntimeError, match="sm_80"):
        compile_for(75, source_of("attention_tiles"), compiler_options("bf16", dict(HEAD_WIDTH=8)))


@pytest.mark.parametrize("name", cublas.FUNCTIONS)
def test_cublas_exports_each_function_with_the_arguments_that_we_declare(headers, name):
    assert hasattr(cublas.load_library(), name)
    header = Path(headers["cublas"], "cublas_api.h").read_text("utf-8")
    parameters = re.search(rf"CUBLASWINAPI\s+{name}\(([^)]*)\)", header)[1].split(",")
    sizes = [8 if re.search(r"\*|Handle_t|Stream_t|size_t", parameter) else 4 for parameter in parameters]
    assert [ctypes.sizeof(declared) for declared in cublas.FUNCTIONS[name]] == sizes


def test_the_stand_in_offers_nothing_that_cupy_lacks(cupy):
    def lacking(fake, real, path):
        for name, value in vars(fake).items():
            if not hasattr(real, name):
                yield f"{path}.{name}"
            elif isinstance(value, SimpleNamespace):
                yield from lacking(value, getattr(real, name), f"{path}.{name}")

    assert list(lacking(SimpleNamespace(**contents(Card())), cupy, "cupy")) == []
    for fake, real in ((array.ndarray, cupy.ndarray), (Stream, cupy.cuda.Stream)):
        assert [name for name in vars(fake) if name[0] != "_" and not hasattr(real, name)] == []
    for name in ("get", "set"):
        assert f"{name}{inspect.signature(getattr(array.ndarray, name))}" in getattr(cupy.ndarray, name).__doc__
