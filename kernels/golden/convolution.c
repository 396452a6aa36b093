/* Convolution as the product of a matrix of patches and one of weights, a group at a time. */
#include "kernels/golden/products.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* For each thread. All the patches at once would take many times the memory of the image. */
enum { BAND_PIXELS = 1024 };

typedef struct {
    const pto_convolution *c;
    int64_t pixels, out_pixels, taps; /* of one image */
    int64_t depth, filters;           /* of one group */
    int64_t *offsets;                 /* of a group's channels in x, or of its filters */
    char *patches, *weights;
} job;

/* The number of an element in x or in the result. */
static int64_t element(const pto_convolution *c, int64_t image, int64_t pixel, int64_t pixels,
                       int64_t channel, int64_t channels)
{
    return c->channels_first ? (image * channels + channel) * pixels + pixel
                             : (image * pixels + pixel) * channels + channel;
}

/* The input pixel under a tap; -1 in the padding. */
static int64_t pixel_under(const pto_convolution *c, int64_t out_pixel, int64_t tap)
{
    int64_t pixel = 0, step = 1;
    for (int axis = c->axes - 1; axis >= 0; step *= c->size[axis--]) {
        int64_t at = out_pixel % c->out_size[axis] * c->stride[axis] - c->padding[axis] +
                     tap % c->kernel[axis] * c->dilation[axis];
        if (at < 0 || at >= c->size[axis])
            return -1;
        pixel += at * step;
        out_pixel /= c->out_size[axis];
        tap /= c->kernel[axis];
    }
    return pixel;
}

static void space_offsets(const job *j, int64_t count, int64_t step)
{
    for (int64_t i = 0; i < count; i++)
        j->offsets[i] = i * step;
}

/* As (taps x depth) x filters. */
static void arrange_weights(const job *j, const void *weight, int64_t group)
{
    const pto_convolution *c = j->c;
    int64_t k = j->taps * j->depth, filter = group * j->filters;
    space_offsets(j, j->filters, c->channels_first ? k : 1);
    for (int64_t row = 0; row < k; row++) {
        int64_t first = c->channels_first ? filter * k + row % j->depth * j->taps + row / j->depth
                                          : row * c->out_channels + filter;
        pto_golden_pick(c->dtype, weight, first, j->offsets, j->filters,
                        j->weights + pto_dtype_bytes(c->dtype, row * j->filters));
    }
}

/* Copies the patch under each of some output pixels, counted across the batch, into a row. */
static void unfold(const job *j, const void *x, int64_t group, int64_t first, int64_t count)
{
    const pto_convolution *c = j->c;
    int64_t bytes = pto_dtype_bytes(c->dtype, j->depth);
    char *to = j->patches;
    space_offsets(j, j->depth, c->channels_first ? j->pixels : 1);
    for (int64_t row = first; row < first + count; row++)
        for (int64_t tap = 0; tap < j->taps; tap++, to += bytes) {
            int64_t pixel = pixel_under(c, row % j->out_pixels, tap);
            int64_t from =
                element(c, row / j->out_pixels, pixel, j->pixels, group * j->depth, c->channels);
            if (pixel < 0)
                memset(to, 0, bytes);
            else
                pto_golden_pick(c->dtype, x, from, j->offsets, j->depth, to);
        }
}

/* Sums and results have 32 bits, whatever their type. */
static void put_band(const job *j, const pto_expected *sums, int64_t group, int64_t first,
                     int64_t count, pto_expected *out)
{
    const pto_convolution *c = j->c;
    const uint32_t *from = sums->data;
    for (int64_t row = first; row < first + count; row++) {
        uint32_t *to =
            (uint32_t *)out->data + element(c, row / j->out_pixels, row % j->out_pixels,
                                            j->out_pixels, group * j->filters, c->out_channels);
        for (int64_t filter = 0; filter < j->filters; filter++)
            memcpy(to + filter * (c->channels_first ? j->out_pixels : 1), from++, sizeof *to);
    }
    *out = (pto_expected){out->data, sums->dtype, sums->rtol, fmax(out->atol, sums->atol)};
}

static pto_status convolve_group(const job *j, const void *x, int64_t group, int64_t band,
                                 int threads, pto_expected *out, pto_error *error)
{
    const pto_convolution *c = j->c;
    pto_golden_product product = {j->patches,      j->weights,
                                  c->dtype,        c->dtype == PTO_INT8 ? PTO_INT32 : c->dtype,
                                  .n = j->filters, .k = j->taps * j->depth};
    for (int64_t first = 0, rows = c->batch * j->out_pixels; first < rows; first += band) {
        pto_expected sums = {0};
        product.m = PTO_MIN(band, rows - first);
        unfold(j, x, group, first, product.m);
        pto_status status = pto_golden_matmul(&product, threads, &sums, error);
        if (status == PTO_OK)
            put_band(j, &sums, group, first, product.m, out);
        free(sums.data);
        PTO_TRY(status);
    }
    return PTO_OK;
}

pto_status pto_golden_convolution(const pto_convolution *c, const void *x, const void *weight,
                                  int threads, pto_expected *out, pto_error *error)
{
    job j = {c, 1, 1, 1, c->channels / c->groups, c->out_channels / c->groups};
    for (int axis = 0; axis < c->axes; axis++) {
        j.pixels *= c->size[axis];
        j.out_pixels *= c->out_size[axis];
        j.taps *= c->kernel[axis];
    }
    int64_t rows = c->batch * j.out_pixels, band = PTO_MIN(rows, (int64_t)threads * BAND_PIXELS);
    int64_t patch_bytes = pto_dtype_bytes(c->dtype, j.taps * j.depth);
    j.offsets = calloc(PTO_MAX(j.depth, j.filters), sizeof *j.offsets);
    j.patches = pto_alloc_array(band * patch_bytes);
    j.weights = pto_alloc_array(j.filters * patch_bytes);
    *out = (pto_expected){pto_alloc_array(rows * c->out_channels * (int64_t)sizeof(float))};
    bool allocated = j.offsets && j.patches && j.weights && out->data;
    pto_status status = allocated ? PTO_OK : pto_out_of_memory(error);
    for (int64_t group = 0; allocated && status == PTO_OK && group < c->groups; group++) {
        arrange_weights(&j, weight, group);
        status = convolve_group(&j, x, group, band, threads, out, error);
    }
    free(j.offsets);
    free(j.patches);
    free(j.weights);
    return status;
}
