"""A stand-in for a CuPy array. It wraps a NumPy array, and is not one, so host code cannot read it early."""

import operator
from types import SimpleNamespace

import numpy as np

METHODS = ("argmax", "astype", "copy", "max", "mean", "ravel", "reshape", "sum", "swapaxes", "transpose")
_BINARY = ("add", "sub", "mul", "truediv", "mod", "and", "or", "pow", "matmul", "xor", "rshift")
_ONE_SIDED = ("iadd", "isub", "imul", "iand", "neg", "invert", "eq", "ne", "ge", "gt", "le", "lt")


class ndarray:
    __module__ = "cupy"  # which is how the ops find their `xp`
    __array_ufunc__ = None
    __hash__ = None

    def __init__(self, card, values, lease=None):
        self._card, self._values, self._lease = card, np.asarray(values), lease

    shape = property(lambda self: self._values.shape)
    ndim = property(lambda self: self._values.ndim)
    size = property(lambda self: self._values.size)
    dtype = property(lambda self: self._values.dtype)
    flags = property(lambda self: self._values.flags)
    data = property(lambda self: SimpleNamespace(ptr=self._values.ctypes.data))
    T = property(lambda self: self.transpose())

    def __array__(self, *args, **options):
        raise TypeError("a device array was used as a host array")

    def __getitem__(self, index):
        if all(isinstance(part, int | slice | None) for part in np.index_exp[index]):
            return ndarray(self._card, self._values[(*np.index_exp[index], ...)], self._lease)
        return compute(self._card, operator.getitem, self, index)

    def __setitem__(self, index, value):
        compute(self._card, operator.setitem, self, index, value)

    def reshape(self, *shape):
        if self.flags.c_contiguous:  # a view launches nothing
            return ndarray(self._card, self._values.reshape(*shape), self._lease)
        return compute(self._card, np.ndarray.reshape, self, *shape)

    def get(self, stream=None, order="C", out=None, blocking=True):
        out = np.empty(self.shape, self.dtype) if out is None else out
        source = self._values
        self._card.launch(lambda: np.copyto(out, source))
        if blocking or not self._card.is_pinned(out):
            self._card.synchronize()
        return out

    def set(self, arr, stream=None):
        # Pinned memory is read only when the stream gets there, so the host must leave it alone until then.
        source, target = arr if self._card.is_pinned(arr) else arr.copy(), self._values
        self._card.launch(lambda: np.copyto(target, source))


def compute(card, function, *arguments, **options):
    """One of CuPy's own kernels, done by NumPy."""
    leases = []

    def unwrap(value):
        if isinstance(value, tuple | list):
            return type(value)(map(unwrap, value))
        if isinstance(value, ndarray):
            leases.append(value._lease)
            return value._values
        return value

    unwrapped = unwrap(arguments)
    card.synchronize()
    result = function(*unwrapped, **{name: unwrap(value) for name, value in options.items()})
    if result is None:
        return None
    return ndarray(card, result, None if result.flags.owndata and result is not unwrapped[0] else leases)


def _method(function):
    return lambda self, *arguments, **options: compute(self._card, function, self, *arguments, **options)


for _name in set(METHODS) - {"reshape"}:
    setattr(ndarray, _name, _method(getattr(np.ndarray, _name)))
for _name in (*_BINARY, *("r" + each for each in _BINARY), *_ONE_SIDED):
    setattr(ndarray, f"__{_name}__", _method(getattr(np.ndarray, f"__{_name}__")))
