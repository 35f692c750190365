"""The same model and training step in PyTorch, with its fused AdamW."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tinyarith.data.batch import Batch
from tinyarith.model.config import ModelConfig
from tinyarith.model.weights import Weights, is_matrix
from tinyarith.ops.arrays import Array
from tinyarith.ops.layer_norm import EPS
from tinyarith.training.recipe import Recipe
from tinyarith.training.trainer import settings_at

IGNORED = -100
_TYPES = {"float32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.fused = heads, False
        self.attn_norm, self.mlp_norm = nn.LayerNorm(width, EPS), nn.LayerNorm(width, EPS)
        self.attn = nn.ModuleDict(
            {"qkv": nn.Linear(width, 3 * width, bias=False), "out": nn.Linear(width, width, bias=False)}
        )
        self.mlp = nn.ModuleDict(
            {"up": nn.Linear(width, 4 * width, bias=False), "down": nn.Linear(4 * width, width, bias=False)}
        )

    def forward(self, x: Tensor, cache: Tensor | None, past: int, first: int) -> Tensor:
        B, T, C = x.shape
        q, k, v = self.attn.qkv(self.attn_norm(x)).view(B, T, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        if cache is not None:
            cache[0, :, :, past : past + T], cache[1, :, :, past : past + T] = k, v
            k, v = cache[0, :, :, : past + T], cache[1, :, :, : past + T]
        if x.is_cuda or self.fused:
            mixed = F.scaled_dot_product_attention(q, k, v, is_causal=T > 1)[:, :, first:]
        else:  # on a CPU, and at the lengths of our sums, this is quicker than the fused kernel
            future = torch.full((T - first, past + T), -torch.inf, device=x.device).triu(past + first + 1)
            mixed = (q[:, :, first:] @ k.mT * q.shape[-1] ** -0.5 + future).softmax(-1) @ v
        x = x[:, first:] + self.attn.out(mixed.transpose(1, 2).flatten(2))
        return x + self.mlp.down(F.gelu(self.mlp.up(self.mlp_norm(x)), approximate="tanh"))


class Transformer(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.token_embedding = nn.Embedding(config.vocab_size, config.width)
        self.position_embedding = nn.Embedding(config.max_length, config.width)
        self.blocks = nn.ModuleList(Block(config.width, config.heads) for _ in range(config.layers))
        self.final_norm = nn.LayerNorm(config.width, EPS)
        self.head = nn.Linear(config.width, config.vocab_size, bias=False)
        if config.tie_embeddings:
            self.head.weight = self.token_embedding.weight

    def forward(self, tokens: Tensor, caches: list[Tensor] | None = None, past: int = 0, first: int = 0) -> Tensor:
        """Like ours, the last block finishes only the positions from `first` on."""
        x = self.token_embedding(tokens) + self.position_embedding.weight[past : past + tokens.shape[1]]
        for layer, block in enumerate(self.blocks):
            x = block(x, caches[layer] if caches else None, past, first if block is self.blocks[-1] else 0)
        return self.head(self.final_norm(x))

    def loss(self, tokens: Tensor, targets: Tensor) -> Tensor:
        logits = self(tokens, first=tokens.shape[1] - targets.shape[1])
        return F.cross_entropy(logits.flatten(0, 1), targets.flatten(), ignore_index=IGNORED)


class Peer:
    """For a model with learned positions. `device` is cpu or cuda."""

    def __init__(
        self, recipe: Recipe, weights: Weights, device: str = "cpu", precision: str = "float32", compiled: bool = False
    ) -> None:
        if recipe.positions != "learned":
            raise ValueError("the peers have learned positions only")
        self.recipe, self.device, self.precision = recipe, device, precision
        self.model = Transformer(recipe.model_config)
        tensors = {_torch_name(name): torch.tensor(_turned(name, w)) for name, w in weights.items()}
        self.model.load_state_dict({"head.weight": tensors["token_embedding.weight"]} | tensors)
        self.model.to(device)
        self.parameters = {name: self.model.get_parameter(_torch_name(name)) for name in weights}
        groups = [
            {"params": chosen, "weight_decay": recipe.weight_decay * decays}
            for decays in (True, False)
            if (chosen := [p for name, p in self.parameters.items() if recipe.decays(name) == decays])
        ]
        self.optimizer = torch.optim.AdamW(groups, betas=(recipe.beta1, recipe.beta2), eps=recipe.epsilon, fused=True)
        self.scaler = torch.amp.GradScaler(device, enabled=precision == "fp16")
        mode = "reduce-overhead" if device == "cuda" else None
        self.loss = torch.compile(self.model.loss, mode=mode) if compiled else self.model.loss
        self.logits = torch.compile(self.model) if compiled else self.model

    def step(self, batch: Batch, step: int) -> Callable[[], float]:
        loss = self._backward(batch)
        self.scaler.unscale_(self.optimizer)
        nn.utils.clip_grad_norm_(self.model.parameters(), self.recipe.clip_norm, foreach=True)
        for group in self.optimizer.param_groups:
            group["lr"] = settings_at(self.recipe, step).rate
        self.scaler.step(self.optimizer)
        self.scaler.update()
        return loss.item

    def loss_and_gradients(self, batch: Batch) -> tuple[float, Weights]:
        loss, scale = self._backward(batch).item(), self.scaler.get_scale()
        return loss, {name: _turned(name, p.grad.cpu().numpy()) / scale for name, p in self.parameters.items()}

    @property
    def weights(self) -> Weights:
        return {name: _turned(name, p.detach().cpu().numpy()) for name, p in self.parameters.items()}

    @torch.no_grad()
    def decode(self, prompts: Array, steps: int) -> Array:
        config, tokens = self.recipe.model_config, torch.tensor(prompts, dtype=torch.long, device=self.device)
        shape = (2, len(prompts), config.heads, prompts.shape[1] + steps, config.head_width)
        caches = [torch.empty(shape, dtype=_TYPES[self.precision], device=self.device) for _ in range(config.layers)]
        written, past = [], 0
        with self._autocast():
            for _ in range(steps):
                tokens, past = self.logits(tokens, caches, past, tokens.shape[1] - 1).argmax(-1), past + tokens.shape[1]
                written.append(tokens)
        return torch.cat(written, 1).cpu().numpy()

    def _backward(self, batch: Batch) -> Tensor:
        targets = np.where(batch.in_loss, batch.tokens, IGNORED)[:, batch.in_loss.any(0).argmax() :]
        tokens, targets = (
            torch.from_numpy(x.astype(np.int64)).to(self.device, non_blocking=True)
            for x in (batch.tokens[:, :-1], targets)
        )
        self.optimizer.zero_grad()
        with self._autocast():
            loss = self.loss(tokens, targets)
        self.scaler.scale(loss).backward()
        return loss.detach().clone()  # a CUDA graph writes its next loss over this one

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device, _TYPES[self.precision], enabled=self.precision != "float32")


def _torch_name(name: str) -> str:
    return name if name.endswith(".bias") else name.removesuffix(".gain") + ".weight"


def _turned(name: str, tensor: Array) -> Array:
    """PyTorch stores a matrix as (outputs, inputs)."""
    return np.ascontiguousarray(tensor.T if is_matrix(name) else tensor)
