"""Right answers to every exercise, written as a student might: with loops, einsum and complex numbers."""

import math

import numpy as np


def embedding_forward(table, ids):
    return np.eye(len(table))[ids] @ table


def embedding_backward(dy, saved):
    dtable = np.zeros((saved.rows, dy.shape[-1]), np.float32)
    np.add.at(dtable, saved.ids, dy)
    return dtable


def learned_positions_forward(x, table, start):
    return np.stack([x[:, t] + table[start + t] for t in range(x.shape[1])], axis=1)


def learned_positions_backward(dy, saved):
    after = saved.rows - saved.start - dy.shape[1]
    return [dy.copy(), np.pad(sum(dy), ((saved.start, after), (0, 0)))]


def sinusoidal_positions_forward(x, start):
    y, (_, T, C) = x.copy(), x.shape
    for t, c in np.ndindex(T, C):
        y[:, t, c] += (math.sin, math.cos)[c % 2]((start + t) / 10000 ** (c // 2 * 2 / C))
    return y, None


def sinusoidal_positions_backward(dy, saved):
    return 1 * dy


def layer_norm_forward(x, gain, bias):
    return gain * (x - x.mean(2)[..., None]) / np.sqrt(x.var(2)[..., None] + 1e-6) + bias


def layer_norm_backward(dy, saved):
    unit, inv_std, gain = saved
    C = len(gain)
    jacobian = (np.eye(C) - 1 / C - np.einsum("bti,btj->btij", unit, unit) / C) * inv_std[..., None]
    return np.einsum("bti,btij->btj", dy * gain, jacobian), np.einsum("btc,btc->c", dy, unit), np.einsum("btc->c", dy)


def rms_norm_forward(x, gain):
    return gain * x / np.sqrt(np.einsum("btc,btc->bt", x, x) / len(gain) + 1e-6)[..., None]


def rms_norm_backward(dy, saved):
    x_hat, inv_rms, gain = saved
    jacobian = (np.eye(len(gain)) - np.einsum("bti,btj->btij", x_hat, x_hat) / len(gain)) * inv_rms[..., None]
    return np.einsum("bti,btij->btj", dy * gain, jacobian), np.einsum("btc,btc->c", dy, x_hat)


def linear_forward(x, weight):
    return np.einsum("bti,io->bto", x, weight)


def linear_backward(dy, saved):
    x = saved.rows.reshape(*dy.shape[:2], -1)
    return np.einsum("bto,io->bti", dy, saved.weight), np.einsum("bti,bto->io", x, dy)


def _turned(qkv, turns):
    pairs = qkv[..., 0::2] + 1j * qkv[..., 1::2]
    turned = 2 * pairs.shape[-1] // 3
    pairs[..., :turned] *= np.tile(turns, turned // turns.shape[1])
    return np.stack([pairs.real, pairs.imag], -1).reshape(qkv.shape)


def rope_forward(qkv, heads, start, base):
    D = qkv.shape[2] // 3 // heads
    return _turned(qkv, np.exp(1j * np.outer(start + np.arange(qkv.shape[1]), base ** (-2 * np.arange(D // 2) / D))))


def rope_backward(dy, saved):
    return _turned(dy, saved.cos - 1j * saved.sin)


def attention_forward(qkv, heads, slopes, first):
    q, k, v = (np.stack(np.split(part, heads, 2), 1) for part in np.split(qkv, 3, 2))
    T, D = k.shape[2:]
    scores = np.einsum("bhqd,bhtd->bhqt", q / np.sqrt(D), k) - 1e9 * np.triu(np.ones((T, T)), 1)
    if slopes:
        scores += np.array(slopes)[:, None, None] * np.arange(T)  # the query's own share cancels in the softmax
    probs = np.exp(scores - np.logaddexp.reduce(scores, -1, keepdims=True))
    return np.concatenate(list((probs @ v).swapaxes(0, 1)), -1)[:, first:]


def attention_backward(dy, saved):
    q, k, v, probs = saved
    (B, H, Q, D), T = q.shape, k.shape[2]
    dmixed = np.stack(np.split(dy, H, 2), 1)
    jacobian = probs[..., None] * (np.eye(T) - probs[..., None, :])
    dscores = np.einsum("bhqd,bhtd,bhqts->bhqs", dmixed, v, jacobian) / math.sqrt(D)
    dq = np.pad(np.einsum("bhqt,bhtd->bqhd", dscores, k), ((0, 0), (T - Q, 0), (0, 0), (0, 0)))
    dk, dv = np.einsum("bhqt,bhqd->bthd", dscores, q), np.einsum("bhqt,bhqd->bthd", probs, dmixed)
    return np.concatenate([part.reshape(B, T, -1) for part in (dq, dk, dv)], -1)


def gelu_forward(x):
    return 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x**3)))


def gelu_backward(dy, saved):
    x = saved.x
    tanh = np.tanh(0.7978845608 * (x + 0.044715 * x**3))
    return dy * (0.5 * (1 + tanh) + 0.5 * x * (1 - tanh**2) * 0.7978845608 * (1 + 0.134145 * x**2))


def cross_entropy_forward(logits, targets, weights):
    by_token = np.logaddexp.reduce(logits, -1) - np.take_along_axis(logits, targets[..., None], -1)[..., 0]
    return float(np.vdot(by_token, weights)), by_token


def cross_entropy_backward(dloss, saved):
    return np.einsum("bt,btv->btv", saved.weights * dloss, np.where(saved.one_hot, saved.probs - 1, saved.probs))


def dropout_forward(x, kept, rate):
    return np.where(kept == 1, x + x * rate / (1 - rate), 0)


def dropout_backward(dy, saved):
    return np.where(saved.kept == 1, dy / (1 - saved.rate), 0)


def swiglu_forward(x):
    u, value = np.split(x, 2, -1)
    return value * u / (1 + np.exp(-u))


def swiglu_backward(dy, saved):
    silu = saved.u * saved.sigmoid
    return np.dstack([dy * saved.value * (silu + saved.sigmoid * (1 - silu)), dy * silu])


def _copied_columns(H, K, D):
    heads = [*range(H), *(H + h * K // H for h in range(H)), *(H + K + h * K // H for h in range(H))]
    return [head * D + d for head in heads for d in range(D)]


def repeat_kv_forward(qkv, heads, kv_heads):
    return qkv[..., _copied_columns(heads, kv_heads, qkv.shape[2] // (heads + 2 * kv_heads))]


def repeat_kv_backward(dy, saved):
    columns = _copied_columns(*saved, dy.shape[2] // (3 * saved.heads))
    return dy @ np.eye(max(columns) + 1)[columns]


def lora_forward(x, lora_a, lora_b, weight):
    return x @ (weight + lora_a @ lora_b)


def lora_backward(dy, saved):
    dmerged, merged = saved.rows.T @ dy.reshape(len(saved.rows), -1), saved.weight + saved.lora_a @ saved.lora_b
    return dy @ merged.T, dmerged @ saved.lora_b.T, saved.lora_a.T @ dmerged


def tied_head_forward(x, table):
    return np.einsum("btc,vc->btv", x, table)


def tied_head_backward(dy, saved):
    return dy @ saved.table, np.einsum("btv,btc->vc", dy, saved.rows.reshape(*dy.shape[:2], -1))


def sgd(weight, grad, m, s):
    m *= s.beta1
    m += grad
    weight[...] = (1 - s.rate * s.decay) * weight - s.rate * m


def muon(weight, grad, m, s):
    m += (1 - s.beta1) * (grad - m)
    left, singular, right = np.linalg.svd(grad + s.beta1 * (m - grad), full_matrices=False)
    singular /= np.linalg.norm(singular) + 1e-7
    for _ in range(5):
        singular = np.polyval([2.0315, 0, -4.775, 0, 3.4445, 0], singular)
    weight *= 1 - s.rate * s.decay
    weight -= s.rate * 0.2 * math.sqrt(max(weight.shape)) * (left * singular @ right)


def adamw(weight, grad, mean, square, s):
    weight *= 1 - s.rate * s.decay
    mean += (1 - s.beta1) * (grad - mean)
    square += (1 - s.beta2) * (grad**2 - square)
    weight -= s.rate / (1 - s.beta1**s.step) * mean / (square**0.5 / (1 - s.beta2**s.step) ** 0.5 + s.epsilon)


def grid_attention_forward(qkv, bias, squares, first):
    H, F = bias.shape[:2]
    B, T, _ = qkv.shape
    q, k, v = qkv.reshape(B, T, 3, H, -1).transpose(2, 0, 3, 1, 4)
    q, entries = q[:, :, first:], np.zeros((B, T - first, T), int)
    scores = np.full((B, H, T - first, T), -np.inf)
    for b, i, j in np.ndindex(entries.shape):
        (f, row, place, crowding), (g, key_row, key_place, _) = squares[b, first + i], squares[b, j]
        up, across = 0 if key_row == 2**20 else row - key_row, 0 if key_place == 2**20 else place - key_place
        offset = 3 * up + across + 1 if 0 <= up < 3 and abs(across) < 2 else 9
        entries[b, i, j] = (f * F + g) * 10 + offset
        if j <= first + i:
            match = (q[b, :, i] * k[b, :, j]).sum(-1) / np.sqrt(q.shape[-1])
            scores[b, :, i, j] = match + 30 * bias[:, f, g, offset] + crowding * (offset == 9)
    probs = np.exp(scores - np.logaddexp.reduce(scores, -1, keepdims=True))
    return np.einsum("bhij,bhjd->bihd", probs, v).reshape(B, T - first, -1), (q, k, v, probs, entries, F)


def grid_attention_backward(dy, saved, offsets=10, gain=30):
    q, k, v, probs, entries, F = saved
    B, H, Q, D = q.shape
    dmixed = dy.reshape(B, Q, H, D)
    dprobs = np.einsum("bihd,bhjd->bhij", dmixed, v)
    dscores = probs * dprobs - probs * np.einsum("bhij,bhij->bhi", probs, dprobs)[..., None]
    dqkv, dbias = np.zeros((B, k.shape[2], 3, H, D)), np.zeros((F * F * offsets, H))
    dqkv[:, -Q:, 0] = np.einsum("bhij,bhjd->bihd", dscores, k) / np.sqrt(D)
    dqkv[:, :, 1] = np.einsum("bhij,bhid->bjhd", dscores, q) / np.sqrt(D)
    dqkv[:, :, 2] = np.einsum("bhij,bihd->bjhd", probs, dmixed)
    np.add.at(dbias, entries, gain * dscores.transpose(0, 2, 3, 1))
    return dqkv.reshape(B, -1, 3 * H * D), dbias.T.reshape(H, F, F, offsets)


def local_attention_forward(qkv, bias, mask, squares, first):
    H, F = bias.shape[:2]
    B, T, _ = qkv.shape
    q, k, v = qkv.reshape(B, T, 3, H, -1).transpose(2, 0, 3, 1, 4)
    q, entries = q[:, :, first:], np.zeros((B, T - first, T), int)
    scores = np.full((B, H, T - first, T), -np.inf)
    offsets = {(up, left): 3 * up + left + 1 for up in (0, 1, 2) for left in (-1, 0, 1)}
    for b, i, j in np.ndindex(entries.shape):
        (f, row, place), (g, key_row, key_place) = squares[b, first + i], squares[b, j]
        place = -1 if place == 2**20 else place
        gap = 0 if key_row == 2**20 else row - key_row, 0 if key_place == 2**20 else key_place - place
        offset = offsets.get(gap, 0)
        entries[b, i, j] = (f * F + g) * 9 + offset
        if j == first + i or (j < first + i and gap in offsets and mask[f, g, offset]):
            scores[b, :, i, j] = (q[b, :, i] * k[b, :, j]).sum(-1) / np.sqrt(q.shape[-1]) + 10 * bias[:, f, g, offset]
    probs = np.exp(scores - np.logaddexp.reduce(scores, -1, keepdims=True))
    return np.einsum("bhij,bhjd->bihd", probs, v).reshape(B, T - first, -1), (q, k, v, probs, entries, F)


def local_attention_backward(dy, saved):
    return grid_attention_backward(dy, saved, offsets=9, gain=10)


def clipping(grads, limit):
    norm = float(np.linalg.norm(np.concatenate([grad.ravel() for grad in grads.values()])))
    return (grads if norm <= limit else {name: grad * limit / (norm + 1e-6) for name, grad in grads.items()}), norm


def schedule(step, peak, floor, warmup_steps, max_steps):
    if step > warmup_steps:
        return floor + (peak - floor) * np.cos(np.pi / 2 * (step - warmup_steps) / (max_steps - warmup_steps)) ** 2
    return np.interp(step, [0, min(warmup_steps, max_steps)], [0, peak])


_BRANCHES = (("attn_norm", "attn.qkv", "attn", "attn.out"), ("mlp_norm", "mlp.up", "gelu", "mlp.down"))


def block_forward(ops, w, x):
    saved = {}
    for (norm, up, middle, down), op in zip(_BRANCHES, (ops.attention, ops.gelu), strict=True):
        h, saved[norm] = ops.layer_norm.forward(x, w[f"{norm}.gain"], w[f"{norm}.bias"])
        h, saved[up] = ops.linear.forward(h, w[up])
        h, saved[middle] = op.forward(h)
        h, saved[down] = ops.linear.forward(h, w[down])
        x = h + x
    return x, saved


def block_backward(ops, dy, saved):
    grads = {}
    for (norm, up, middle, down), op in zip(_BRANCHES[::-1], (ops.gelu, ops.attention), strict=True):
        dh, grads[down] = ops.linear.backward(dy, saved[down])
        dh, grads[up] = ops.linear.backward(op.backward(dh, saved[middle]), saved[up])
        dh, grads[f"{norm}.gain"], grads[f"{norm}.bias"] = ops.layer_norm.backward(dh, saved[norm])
        dy = dh + dy
    return dy, grads


def decoding(model, prompts, steps):
    text = prompts
    for _ in range(steps):
        text = np.column_stack([text, np.argmax(model(text, 0)[:, -1, :], axis=1)])
    return text[:, -steps:]


def answer(exercise):
    return globals()[exercise.replace(".", "_")]
