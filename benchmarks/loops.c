// The lane arithmetic of each benchmark kernel, as plain C loops over the same XMEM image.
// There is no decoding of bundles, no bounds check and no counter, so this is a ceiling.

#include <math.h>
#include <stdint.h>
#include <string.h>

#ifdef __AVX512F__
#include <immintrin.h>
#endif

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

#define MATMUL(name, element, lane, decode, decode_row)                          \
    void name(const Machine *m) {                                                \
        for (uint32_t row = 0; row < m->cr[5]; row++) {                          \
            lane acc[LANES] = {0};                                               \
            for (int k = 0; k < LANES; k++) {                                    \
                const lane a = decode(ROW(element, m->cr[2] + row)[k]);          \
                decode_row(b, ROW(element, m->cr[3] + k));                       \
                EACH_LANE acc[i] += b[i] * a;                                    \
            }                                                                    \
            memcpy(ROW(element, m->cr[4] + row * m->cr[6]), acc, sizeof acc);    \
        }                                                                        \
    }

#define SAME(x) (x)
#define SAME_ROW(name, row) const __typeof__(*row) *name = row

MATMUL(matmul_int8, int8_t, int32_t, SAME, SAME_ROW)
MATMUL(matmul_fp32, float, float, SAME, SAME_ROW)

// Both small formats are decoded through binary16, as the translated code does it.
static float widen(uint16_t half) {
    _Float16 x;
    memcpy(&x, &half, 2);
    return x;
}

static inline void widen_row(float *lanes, const uint16_t *halves) {
#ifdef __AVX512F__  // GCC does not vectorise the conversion by itself
#pragma GCC unroll 8
    for (int i = 0; i < LANES; i += 16)
        _mm512_storeu_ps(lanes + i, _mm512_cvtph_ps(_mm256_loadu_si256((void *)(halves + i))));
#else
    EACH_LANE lanes[i] = widen(halves[i]);
#endif
}

#define DECODED_ROW(name, row, as_half, factor)                                  \
    uint16_t halves[LANES];                                                      \
    float name[LANES];                                                           \
    EACH_LANE halves[i] = as_half(row[i]);                                       \
    widen_row(name, halves);                                                     \
    EACH_LANE name[i] *= factor

static uint16_t e4m3_as_half(int8_t code) {
    uint16_t word = code * 128, magnitude = word & 0x3F80;
    return (magnitude > 0x77 << 7 ? 0x7E00 : magnitude) | word & 0x8000;
}

#define E4M3(code) (widen(e4m3_as_half(code)) * 256)
#define E4M3_ROW(name, row) DECODED_ROW(name, row, e4m3_as_half, 256)

MATMUL(matmul_fp8, uint8_t, float, E4M3, E4M3_ROW)

// ---- matmul_nx8.asm, in its one format: a sign, four exponent bits and three of fraction

static uint16_t nx8_as_half(int8_t code) { return (code * 128 ^ 0x3C00) & 0xBF80; }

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
            const uint32_t a_row = m->cr[2] + row, b_row = m->cr[3] + k;
            const float a = widen(nx8_as_half(ROW(uint8_t, a_row)[k])) * as_float(m->meta[a_row] << 23);
            DECODED_ROW(b, ROW(uint8_t, b_row), nx8_as_half, as_float(m->meta[b_row] << 23));
            EACH_LANE acc[i] += b[i] * a;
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

// ---- conv3x3_nx8.asm, decoding each line once

void conv3x3_nx8(const Machine *m) {
    const uint8_t *mask = ROW(uint8_t, m->cr[4]);
    DECODED_ROW(weights, ROW(uint8_t, m->cr[3]), nx8_as_half, as_float(m->meta[m->cr[3]] << 23));
    uint32_t keep[3][LANES];
    for (int x = 0; x < 3; x++)
        EACH_LANE {
            int from = i + x - 1;
            keep[x][i] = from >> 6 == i >> 6 && mask[from >> 3] >> (from & 7) & 1 ? -1 : 0;
        }
    _Alignas(64) float ring[6][LANES] = {0};  // with a spare line at each end, for the side taps
    for (uint32_t loaded = 0; loaded < m->cr[6] + 2; loaded++) {
        const uint32_t row = m->cr[2] + loaded, line = loaded - 2;
        DECODED_ROW(pixels, ROW(uint8_t, row), nx8_as_half, as_float(m->meta[row] << 23));
        memcpy(ring[1 + loaded % 4], pixels, sizeof pixels);
        if (loaded < 2)
            continue;
        float acc[LANES] = {0};
        for (int y = 0; y < 3; y++)
            for (int x = 0; x < 3; x++) {
                const float *window = (float *)ring + (1 + (line + y) % 4) * LANES + x - 1;
                EACH_LANE acc[i] += as_float(as_word(window[i] * weights[3 * y + x]) & keep[x][i]);
            }
        EACH_LANE acc[i] = acc[i] > 0 ? acc[i] : 0;
        m->meta[m->cr[5] + line] = quantize(acc, ROW(uint8_t, m->cr[5] + line));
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
