"""Common mistakes in LoRA."""

FORWARD = """
lora-without-the-weight: y is the correction alone
    When lora_b is 0, what should the layer compute?
    frozen + low @ lora_b  ->  low @ lora_b
"""

BACKWARD = """
lora-stops-at-the-weight: no gradient passes through the frozen weight
    The weight does not learn. Does nudging x still change x @ weight?
    through_weight + dlow @ lora_a.T  ->  dlow @ lora_a.T

lora-skips-the-adapter: dx leaves out the path through lora_a and lora_b
    x is used twice in the forward pass.
    through_weight + dlow @ lora_a.T  ->  through_weight
"""
