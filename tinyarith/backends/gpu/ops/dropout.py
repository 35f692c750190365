"""ops/dropout.py"""

from tinyarith.backends.gpu.device import Device
from tinyarith.backends.gpu.ops.base import Forward, FusedOp
from tinyarith.backends.gpu.tensor import Tensor


class Dropout(FusedOp):
    def forward(self, x: Tensor, kept: Tensor, rate: float) -> Forward:
        y = self.device.activation(x.shape)
        self.device.each_eight("dropout_forward", y.count, y, x, kept, rate)
        return y, (kept, rate)

    def backward(self, dy: Tensor, saved: tuple[Tensor, float]) -> Tensor:
        return self.forward(dy, *saved)[0]


def draw_mask(device: Device, x: Tensor, seeds: Tensor, call: int, first: int, rate: float) -> Tensor:
    (_, T, C), kept = x.shape, device.activation(x.shape)
    device.each_eight("dropout_mask", kept.count, kept, seeds, call, T * C, first * C, int(rate * 2**24))
    return kept
