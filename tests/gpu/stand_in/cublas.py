"""A model of the cuBLAS library. It is called through ctypes, with the argument types of NVIDIA's header."""

import ctypes
from ctypes import CFUNCTYPE, POINTER, c_float, c_int, c_size_t, c_void_p
from types import SimpleNamespace

import numpy as np

SUCCESS, NOT_INITIALIZED, INVALID_VALUE, NOT_SUPPORTED = 0, 1, 7, 15
FLOAT32, FP16, BF16, COMPUTE_32F = 0, 2, 14, 68
# Types of the two factors and of the product that cublasGemmEx takes with CUBLAS_COMPUTE_32F.
SUPPORTED = {(x, x, y) for x in (FLOAT32, FP16, BF16) for y in (x, FLOAT32)}
_STORED = {FLOAT32: np.float32, FP16: np.float16, BF16: np.uint16}


def library(card):
    handles = {}

    def exported(*argument_types):
        def wrap(function):
            def guarded(*arguments):
                try:
                    return function(*arguments) or SUCCESS
                except Exception:  # which could not pass through C
                    return NOT_INITIALIZED

            return CFUNCTYPE(c_int, *argument_types)(guarded)

        return wrap

    @exported(POINTER(c_void_p))
    def create(out):
        out[0] = 2**41 + len(handles)
        handles[out[0]] = {"stream": None, "workspace": None}

    @exported(c_void_p)
    def destroy(handle):
        handles[handle] = None
        card.spoiled |= card.recording is not None  # it waits for the whole device

    @exported(c_void_p, c_void_p)
    def set_stream(handle, stream):
        handles[handle] |= {"stream": stream, "workspace": None}

    @exported(c_void_p, c_void_p, c_size_t)
    def set_workspace(handle, workspace, size):
        handles[handle]["workspace"] = workspace

    @exported(c_void_p, c_int)
    def set_math_mode(handle, mode):
        handles[handle]["mode"] = mode

    scalar, matrix = POINTER(c_float), (c_void_p, c_int, c_int)

    @exported(c_void_p, c_int, c_int, c_int, c_int, c_int, scalar, *matrix, *matrix, scalar, *matrix, c_int, c_int)
    def gemm(handle, turn_a, turn_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc, sums, algo):
        if handles[handle]["stream"] != card.stream.ptr or not handles[handle]["workspace"]:
            return NOT_INITIALIZED
        if (a_type, b_type, c_type) not in SUPPORTED or (sums, algo) != (COMPUTE_32F, -1):
            return NOT_SUPPORTED
        a_shape, b_shape = (k, m) if turn_a else (m, k), (n, k) if turn_b else (k, n)
        if lda < a_shape[0] or ldb < b_shape[0] or ldc < m:
            return INVALID_VALUE
        alpha, beta = alpha[0], beta[0]  # read during the call, and so frozen in a graph

        def multiply():
            left, right = _read(a, a_type, a_shape, lda), _read(b, b_type, b_shape, ldb)
            with np.errstate(all="ignore"):
                product = alpha * (left.T if turn_a else left) @ (right.T if turn_b else right)
                if beta:
                    product += beta * _read(c, c_type, (m, n), ldc)
                _by_columns(c, c_type, (m, n), ldc)[...] = _round_to_bf16(product) if c_type == BF16 else product

        return card.launch(None, multiply)

    return SimpleNamespace(
        cublasCreate_v2=create,
        cublasDestroy_v2=destroy,
        cublasSetStream_v2=set_stream,
        cublasSetWorkspace_v2=set_workspace,
        cublasSetMathMode=set_math_mode,
        cublasGemmEx=gemm,
    )


def _by_columns(address, data_type, shape, leading):
    size = np.dtype(_STORED[data_type]).itemsize
    span = (ctypes.c_char * (size * (leading * (shape[1] - 1) + shape[0]))).from_address(address)
    return np.ndarray(shape, _STORED[data_type], span, strides=(size, size * leading))


def _read(address, data_type, shape, leading):
    stored = _by_columns(address, data_type, shape, leading)
    return (stored.astype(np.uint32) << 16).view(np.float32) if data_type == BF16 else stored.astype(np.float32)


def _round_to_bf16(x):
    fraction, exponent = np.frexp(x)
    return np.ldexp(np.rint(fraction * 256), exponent - 8).astype(np.float32).view(np.uint32) >> 16
