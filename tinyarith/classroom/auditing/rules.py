"""The arithmetic behind one number of each op, written once. The terminal and the page both work from these lines.

They are Python's expressions, over single numbers, and share no code with the ops:

    y[b,t,c] = ...          how a number of the tensor y is made. `y[...]` stands for any index, the same on both sides
    x[b,t,c]                reads a recorded number
    mean = ...              a step, shown when it is first needed. The bare name of a tensor is a step too
    if t > i: y[...] = 0    of several lines for one name, the first that applies is used
    # a remark              is shown beside its step

A line may use the sizes of the axes, the op's settings and the constants of the op's file, which constants.py gathers.
A blank line comes before the backward pass.
"""

_ATTENTION = """
h = c // D % H  # the heads lie side by side
d = c % D
q[b,h,i,d] = qkv[b, i, h * D + d]
k[b,h,i,d] = qkv[b, i, C + h * D + d]
v[b,h,i,d] = qkv[b, i, 2 * C + h * D + d]
scores[b,h,i,t] = sum(q[b,h,i,d] * k[b,h,t,d] for d in range(D)) / sqrt(D)
if t > i: masked[b,h,i,t] = -inf  # the key comes after the query, so it is masked
if alibi: masked[b,h,i,t] = scores[b,h,i,t] - slopes[h] * (i - t)  # ALiBi's penalty for distance
masked[b,h,i,t] = scores[b,h,i,t]  # the key is not after the query, so it is not masked
largest = max(masked[b,h,i,t] for t in range(i + 1))
total = sum(exp(masked[b,h,i,t] - largest) for t in range(i + 1))
if t > i: probs[b,h,i,t] = exp(masked[b,h,i,t])  # the key comes after the query, so it is masked
probs[b,h,i,t] = exp(masked[b,h,i,t] - largest) / total
mixed[b,h,i,d] = sum(probs[b,h,i,t] * v[b,h,t,d] for t in range(i + 1))
y[b,i,c] = mixed

dmixed[b,h,i,d] = dy[b, i, h * D + d]
dprobs[b,h,i,t] = sum(dmixed[b,h,i,d] * v[b,h,t,d] for d in range(D))
mean = sum(probs[b,h,i,t] * dprobs[b,h,i,t] for t in range(i + 1))
dscores[b,h,i,t] = probs[b,h,i,t] * (dprobs[b,h,i,t] - mean)
dq[b,h,i,d] = sum(dscores[b,h,i,t] * k[b,h,t,d] for t in range(i + 1)) / sqrt(D)
dk[b,h,i,d] = sum(dscores[b,h,t,i] * q[b,h,t,d] for t in range(i, T)) / sqrt(D)  # the queries that see this key
dv[b,h,i,d] = sum(probs[b,h,t,i] * dmixed[b,h,t,d] for t in range(i, T))  # the queries that see this value
if c < C: dqkv[b,i,c] = dq
if c < 2 * C: dqkv[b,i,c] = dk
dqkv[b,i,c] = dv
"""

_PAPER = """
if squares[b,t,1] == ANY: up = 0  # the key stands in every row
up = squares[b,i,1] - squares[b,t,1]  # the query's row, less the key's
learned[b,h,i,t] = GAIN * bias[h, squares[b,i,0], squares[b,t,0], offset]
match = sum(q[b,h,i,d] * k[b,h,t,d] for d in range(D)) / sqrt(D)
dbias[h,f,g,o] = GAIN * sum(
    dscores[b,h,i,t]
    for b in range(B) for i in range(T) if squares[b,i,0] == f
    for t in range(i + 1) if squares[b,t,0] == g if offset == o
)  # the pairs of a query and a key that have these fields and this offset
"""

_GRID = """
if squares[b,t,2] == ANY: across = 0  # the key stands at every place
across = squares[b,i,2] - squares[b,t,2]  # the query's place, less the key's
if 0 <= up <= 2 and -1 <= across <= 1: offset = 3 * up + across + 1  # the key is near
offset = FAR  # the key is far
if squares[b,i,3] == 0: scores[b,h,i,t] = match + learned[b,h,i,t]
scores[b,h,i,t] = match + learned[b,h,i,t] + squares[b,i,3] * (offset == FAR)  # with the crowding of a far key
"""

_LOCAL = """
if squares[b,t,2] == ANY: left = 0  # the key stands at every place
if squares[b,i,2] == ANY: left = squares[b,t,2] + 1  # the query has no place, so it looks from place -1
left = squares[b,t,2] - squares[b,i,2]  # the key's place, less the query's
if 0 <= up <= 2 and -1 <= left <= 1: offset = 3 * up + left + 1  # the key is near
offset = 0  # the key is far, so it will be hidden and its offset does not matter
if t == i: visible = 1  # a token always sees itself
if 0 <= up <= 2 and -1 <= left <= 1: visible = mask[squares[b,i,0], squares[b,t,0], offset]
visible = 0  # the key is far
scores[b,h,i,t] = match + learned[b,h,i,t]
if t <= i: masked[b,h,i,t] = scores[b,h,i,t] + ln(visible)  # ln(1) = 0 keeps a key, and ln(0) = -inf hides it
"""

# The rules of each op. An op that has none is still listed, drawn and checked.
RULES = {
    "embedding": """
        id = ids[b,t]
        y[b,t,c] = table[id, c]

        dtable[v,c] = sum(dy[b,t,c] for b in range(B) for t in range(T) if ids[b,t] == v)  # each use of this row
    """,
    "learned_positions": """
        y[b,t,c] = x[b,t,c] + table[t,c]

        dx[...] = dy[...]
        if t >= T: dtable[t,c] = 0  # no sequence reaches this position
        dtable[t,c] = sum(dy[b,t,c] for b in range(B))
    """,
    "sinusoidal_positions": """
        angle = t * BASE ** (-(c - c % 2) / C)  # in radians
        if c % 2 == 0: waves[t,c] = sin(angle)
        waves[t,c] = cos(angle)
        y[b,t,c] = x[b,t,c] + waves[t,c]

        dx[...] = dy[...]
    """,
    "layer_norm": """
        mean = sum(x[b,t,i] for i in range(C)) / C
        variance = sum((x[b,t,i] - mean) ** 2 for i in range(C)) / C
        x_hat[b,t,c] = (x[b,t,c] - mean) / sqrt(variance + EPS)
        y[b,t,c] = x_hat * gain[c] + bias[c]

        dx_hat[b,t,c] = dy[b,t,c] * gain[c]
        shift = sum(dx_hat[b,t,i] for i in range(C)) / C
        stretch = sum(dx_hat[b,t,i] * x_hat[b,t,i] for i in range(C)) / C
        dx[b,t,c] = (dx_hat[b,t,c] - shift - x_hat[b,t,c] * stretch) / sqrt(variance + EPS)
        dgain[c] = sum(dy[b,t,c] * x_hat[b,t,c] for b in range(B) for t in range(T))
        dbias[c] = sum(dy[b,t,c] for b in range(B) for t in range(T))
    """,
    "rms_norm": """
        mean_square = sum(x[b,t,i] ** 2 for i in range(C)) / C
        x_hat[b,t,c] = x[b,t,c] / sqrt(mean_square + EPS)
        y[b,t,c] = x_hat * gain[c]

        dx_hat[b,t,c] = dy[b,t,c] * gain[c]
        stretch = sum(dx_hat[b,t,i] * x_hat[b,t,i] for i in range(C)) / C
        dx[b,t,c] = (dx_hat[b,t,c] - x_hat[b,t,c] * stretch) / sqrt(mean_square + EPS)
        dgain[c] = sum(dy[b,t,c] * x_hat[b,t,c] for b in range(B) for t in range(T))
    """,
    "linear": """
        y[b,t,j] = sum(x[b,t,i] * weight[i,j] for i in range(inputs))

        dx[b,t,i] = sum(dy[b,t,j] * weight[i,j] for j in range(outputs))
        dweight[i,j] = sum(x[b,t,i] * dy[b,t,j] for b in range(B) for t in range(T))
    """,
    "lora": """
        low[b,t,r] = sum(x[b,t,i] * lora_a[i,r] for i in range(inputs))
        frozen = sum(x[b,t,i] * weight[i,j] for i in range(inputs))
        y[b,t,j] = frozen + sum(low[b,t,r] * lora_b[r,j] for r in range(R))

        dlow[b,t,r] = sum(dy[b,t,j] * lora_b[r,j] for j in range(outputs))
        through_weight = sum(dy[b,t,j] * weight[i,j] for j in range(outputs))
        dx[b,t,i] = through_weight + sum(dlow[b,t,r] * lora_a[i,r] for r in range(R))
        dlora_a[i,r] = sum(x[b,t,i] * dlow[b,t,r] for b in range(B) for t in range(T))
        dlora_b[r,j] = sum(low[b,t,r] * dy[b,t,j] for b in range(B) for t in range(T))
    """,
    "tied_head": """
        y[b,t,v] = sum(x[b,t,c] * table[v,c] for c in range(C))

        dx[b,t,c] = sum(dy[b,t,v] * table[v,c] for v in range(V))
        dtable[v,c] = sum(dy[b,t,v] * x[b,t,c] for b in range(B) for t in range(T))
    """,
    "repeat_kv": """
        copies = heads // kv_heads
        head = (c - C) // D  # counting the keys' heads, and then the values'
        if c < C: y[b,t,c] = qkv[b,t,c]  # a query is left alone
        y[b,t,c] = qkv[b, t, C + head // copies * D + c % D]  # the head that its group shares

        first = C + head * copies * D + c % D  # the column of the first copy
        if c < C: dqkv[b,t,c] = dy[b,t,c]  # a query is left alone
        dqkv[b,t,c] = sum(dy[b, t, first + n * D] for n in range(copies))
    """,
    "rope": """
        i = c % D // 2  # which pair of its head
        angle[t,i] = t * base ** (-2 * i / D)  # in radians
        if c >= 2 * C: y[b,t,c] = qkv[b,t,c]  # a value is not rotated
        if c % 2 == 0: y[b,t,c] = qkv[b,t,c] * cos(angle) - qkv[b,t,c + 1] * sin(angle)
        y[b,t,c] = qkv[b,t,c - 1] * sin(angle) + qkv[b,t,c] * cos(angle)

        if c >= 2 * C: dqkv[b,t,c] = dy[b,t,c]  # a value is not rotated
        if c % 2 == 0: dqkv[b,t,c] = dy[b,t,c] * cos(angle) + dy[b,t,c + 1] * sin(angle)
        dqkv[b,t,c] = dy[b,t,c] * cos(angle) - dy[b,t,c - 1] * sin(angle)
    """,
    "attention": _ATTENTION,
    "grid_attention": _PAPER + _GRID + _ATTENTION,
    "local_attention": _PAPER + _LOCAL + _ATTENTION,
    "gelu": """
        inner = SCALE * (x[...] + CUBIC * x[...] ** 3)
        gate[...] = (1 + tanh(inner)) / 2
        y[...] = x[...] * gate

        inner_slope = SCALE * (1 + 3 * CUBIC * x[...] ** 2)
        gate_slope = 2 * gate[...] * (1 - gate[...]) * inner_slope
        dx[...] = dy[...] * (gate[...] + x[...] * gate_slope)
    """,
    "dropout": """
        y[...] = x[...] * kept[...] / (1 - rate)

        dx[...] = dy[...] * kept[...] / (1 - rate)
    """,
    "swiglu": """
        u[b,t,f] = x[b,t,f]
        value[b,t,f] = x[b, t, F + f]
        sigmoid[b,t,f] = 1 / (1 + exp(-u[b,t,f]))
        y[b,t,f] = u[b,t,f] * sigmoid * value[b,t,f]

        slope = sigmoid[b,t,f] * (1 + u[b,t,f] * (1 - sigmoid[b,t,f]))
        du[b,t,f] = dy[b,t,f] * value[b,t,f] * slope
        dvalue[b,t,f] = dy[b,t,f] * u[b,t,f] * sigmoid[b,t,f]
        f = c % F  # du and dvalue lie side by side
        if c < F: dx[b,t,c] = du
        dx[b,t,c] = dvalue
    """,
    "cross_entropy": """
        target = targets[b,t]  # the id of the right next token
        largest = max(logits[b,t,v] for v in range(V))
        total = sum(exp(logits[b,t,v] - largest) for v in range(V))
        probs[b,t,v] = exp(logits[b,t,v] - largest) / total
        by_token[b,t] = ln(total) - (logits[b,t,target] - largest)  # which is -ln(probs) at the target
        loss[()] = sum(
            weights[b,t] * by_token[b,t] for b in range(B) for t in range(T) if weights[b,t] > 0
        )  # the answer's tokens

        if v == target: dlogits[b,t,v] = dloss[()] * weights[b,t] * (probs[b,t,v] - 1)  # this is the right token
        dlogits[b,t,v] = dloss[()] * weights[b,t] * probs[b,t,v]  # this is a wrong token
    """,
    "add": """
        y[...] = stream[...] + branch[...]

        dstream[...] = dy[...] + dbranch[...]
    """,
    # In an update, `grad` is `grad.NAME` for the weight in hand.
    "clip": """
        norm[()] = sqrt(sum(sum_of_squares(grad) for NAME in NAMES))
        factor = limit / max(norm[()], limit)
        clipped[...] = grad[...] * factor
    """,
    "adamw": """
        m[...] = beta1 * 0 + (1 - beta1) * clipped[...]  # at step 1 it starts from 0
        v[...] = beta2 * 0 + (1 - beta2) * clipped[...] ** 2  # at step 1 it starts from 0
        m_hat = m[...] / (1 - beta1 ** step)
        v_hat = v[...] / (1 - beta2 ** step)
        direction = m_hat / (sqrt(v_hat) + epsilon)
        new[...] = weight[...] - rate * (direction + decay * weight[...])
    """,
    "sgd": """
        m[...] = beta1 * 0 + clipped[...]  # at step 1 it starts from 0
        new[...] = weight[...] - rate * (m[...] + decay * weight[...])
    """,
    "muon": """
        m[...] = beta1 * 0 + (1 - beta1) * clipped[...]  # at step 1 it starts from 0
        boost = 1 - beta1 ** 2  # at step 1, nesterov is boost * clipped
        scale = boost / (boost * sqrt(sum_of_squares(clipped)) + EPS)
        if rows <= columns: x = scale * sum(
            P[i,k] * clipped[k,j] for k in range(rows)
        )  # P is the product of the Newton-Schulz steps
        x = scale * sum(clipped[i,k] * P[j,k] for k in range(columns))  # P is the product of the Newton-Schulz steps
        direction = x * RMS * sqrt(max(rows, columns))
        new[i,j] = weight[i,j] - rate * (direction + decay * weight[i,j])
    """,
}
