// bf16: the upper half of a float, rounded to the nearest, and a tie to the even one.
struct __nv_bfloat16 {
    unsigned short bits;
    __nv_bfloat16() = default;
    explicit __nv_bfloat16(float x) {
        unsigned whole = same_bits<unsigned>(x);
        bits = x != x ? 0x7fff : (whole + 0x7fff + (whole >> 16 & 1)) >> 16;
    }
    explicit operator float() const { return same_bits<float>((unsigned)bits << 16); }
};
