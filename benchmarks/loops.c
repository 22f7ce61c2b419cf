// The lane arithmetic of each benchmark kernel, as plain C loops over the same XMEM image.
// There is no decoding of bundles, no bounds check and no counter, so this is a ceiling.

#include <math.h>
#include <stdint.h>
#include <string.h>

#define LANES 128
#define EACH_LANE for (int i = 0; i < LANES; i++)

typedef struct {
    uint8_t *xmem;
    uint16_t *meta;
    const uint32_t *cr;
} Machine;

#define ROW(type, row) ((type *)m->xmem + (size_t)(row) * LANES)

static float as_float(uint32_t word) { float x; memcpy(&x, &word, 4); return x; }
static uint32_t as_word(float x) { uint32_t word; memcpy(&word, &x, 4); return word; }

// ---- One multiply-accumulate loop over the first 128 rows

#define MAC(name, element, lane)                                                 \
    void name(const Machine *m) {                                                \
        lane acc[LANES] = {0};                                                   \
        for (uint32_t cycle = 0; cycle < m->cr[2]; cycle++) {                    \
            const element *row = ROW(element, cycle & 127);                      \
            const lane factor = ROW(element, 0)[(cycle + 1) & 127];              \
            EACH_LANE acc[i] += row[i] * factor;                                 \
        }                                                                        \
        memcpy(ROW(element, m->cr[3]), acc, sizeof acc);                         \
    }

MAC(mac_int8, int8_t, uint32_t)
MAC(mac_fp32, float, float)

// ---- matmul.asm

#define SAME(x) (x)

// A small float's magnitude, from its fields read as a normal number. `least` is the least one.
static float magnitude(float as_normal, float least) {
    float as_subnormal = as_normal + as_normal - least;
    return as_normal < as_subnormal ? as_normal : as_subnormal;
}

// With masks and no branch, as only then do compilers vectorise it.
static float e4m3(uint32_t code) {
    int32_t fields = code & 0x7F, nan = -(fields > 0x77);
    uint32_t word = as_word(magnitude(as_float((fields << 20) + (120 << 23)), 0x1p-6f));
    return as_float(word & ~nan | nan & 0x7FC00000 | code << 24 & 1u << 31);
}

#define MATMUL(name, element, lane, decode)                                      \
    void name(const Machine *m) {                                                \
        for (uint32_t row = 0; row < m->cr[5]; row++) {                          \
            lane acc[LANES] = {0};                                               \
            for (int k = 0; k < LANES; k++) {                                    \
                const element *b = ROW(element, m->cr[3] + k);                   \
                const lane a = decode(ROW(element, m->cr[2] + row)[k]);          \
                EACH_LANE acc[i] += decode(b[i]) * a;                            \
            }                                                                    \
            memcpy(ROW(element, m->cr[4] + row * m->cr[6]), acc, sizeof acc);    \
        }                                                                        \
    }

MATMUL(matmul_int8, int8_t, int32_t, SAME)
MATMUL(matmul_fp8, uint8_t, float, e4m3)
MATMUL(matmul_fp32, float, float, SAME)

// ---- matmul_nx8.asm, in its one format: a sign, four exponent bits and three of fraction

static float nx8(uint32_t code, uint32_t scale) {
    float as_normal = as_float((((code ^ 0x78) & 0x7F) << 20) + (112 << 23));
    uint32_t word = as_word(magnitude(as_normal, 0x1p-14f)) | code << 24 & 1u << 31;
    return as_float(word) * as_float(scale << 23);
}

static uint16_t quantize(const float *lanes, uint8_t *codes) {
    int32_t scale = 0;
    EACH_LANE {
        int32_t exponent = as_word(lanes[i]) >> 23 & 255;
        scale = exponent > scale ? exponent : scale;
    }
    EACH_LANE {
        uint32_t word = as_word(lanes[i]);
        int32_t below = scale - (word >> 23 & 255), level = below < 15 ? below : 15;
        int32_t dropped = below < 15 ? 20 : below < 20 ? below + 6 : 26;
        int32_t rounded = ((word & 0x7FFFFF | 1 << 23) + (1 << (dropped - 1))) >> dropped;
        int32_t carried = rounded >= (below < 15 ? 16 : 8);
        int32_t code = carried && !below ? 7 : (level - carried) << 3 | rounded & 7;
        codes[i] = code | word >> 31 << 7;
    }
    return scale;
}

void matmul_nx8(const Machine *m) {
    for (uint32_t row = 0; row < m->cr[5]; row++) {
        float acc[LANES] = {0};
        for (int k = 0; k < LANES; k++) {
            const uint8_t *b = ROW(uint8_t, m->cr[3] + k);
            const uint32_t scale = m->meta[m->cr[3] + k];
            const float a = nx8(ROW(uint8_t, m->cr[2] + row)[k], m->meta[m->cr[2] + row]);
            EACH_LANE acc[i] += nx8(b[i], scale) * a;
        }
        m->meta[m->cr[4] + row] = quantize(acc, ROW(uint8_t, m->cr[4] + row));
    }
}

// ---- conv3x3.asm

void conv3x3(const Machine *m) {
    const int8_t *weights = ROW(int8_t, m->cr[3]);
    const uint8_t *mask = ROW(uint8_t, m->cr[4]);
    int8_t keep[3][LANES];
    for (int x = 0; x < 3; x++)
        EACH_LANE {
            int from = i + x - 1;
            keep[x][i] = from >> 6 == i >> 6 && mask[from >> 3] >> (from & 7) & 1 ? -1 : 0;
        }
    for (uint32_t line = 0; line < m->cr[6]; line++) {
        int32_t acc[LANES] = {0};
        for (int y = 0; y < 3; y++)
            for (int x = 0; x < 3; x++) {
                const int8_t *window = ROW(int8_t, m->cr[2] + line + y) + x - 1;
                EACH_LANE acc[i] += (int8_t)(window[i] & keep[x][i]) * weights[3 * y + x];
            }
        int8_t *out = ROW(int8_t, m->cr[5] + line);
        EACH_LANE out[i] = acc[i] < 0 ? 0 : acc[i] > 127 ? 127 : acc[i];
    }
}

// ---- softmax.asm

void softmax(const Machine *m) {
    const float log2_e = *ROW(float, m->cr[5]);
    for (uint32_t row = 0; row < m->cr[4]; row++) {
        const float *x = ROW(float, m->cr[2] + row);
        float greatest = -INFINITY, powers[LANES], *y = ROW(float, m->cr[3] + row);
        double sum = 0;
        EACH_LANE greatest = x[i] > greatest ? x[i] : greatest;
        EACH_LANE powers[i] = exp((x[i] - greatest) * log2_e * 0.6931471805599453);
        EACH_LANE sum += powers[i];
        const float reciprocal = 1 / (double)(float)sum;
        EACH_LANE y[i] = powers[i] * reciprocal;
    }
}
