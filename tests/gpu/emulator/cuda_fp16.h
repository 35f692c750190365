// float16, with the overflow and the gradual underflow that loss scaling is about.
struct __half {
    unsigned short bits;
    __half() = default;
    explicit __half(float x) {
        float size = __builtin_fabsf(x);
        unsigned whole = same_bits<unsigned>(size);
        if (x != x) bits = 0x7fff;
        else if (size >= 65520.0f) bits = 0x7c00;
        else if (size < 0x1p-14f) bits = (unsigned short)__builtin_rintf(size * 0x1p24f);
        else bits = (whole - (112u << 23) + 0xfff + (whole >> 13 & 1)) >> 13;
        bits |= same_bits<unsigned>(x) >> 31 << 15;
    }
    explicit operator float() const {
        unsigned size = bits & 0x7fff;
        float x = size < 0x400 ? size * 0x1p-24f : same_bits<float>((size << 13) + ((size < 0x7c00 ? 112u : 224u) << 23));
        return bits >> 15 ? -x : x;
    }
};
