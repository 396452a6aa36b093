#include "traces/tensor_file.h"

#include "traces/npy.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    pto_dtype dtype;
    char kind;
} numpy_types[] = {{PTO_FP16, 'f'},  {PTO_FP32, 'f'},   {PTO_FP64, 'f'},   {PTO_BOOL, 'b'},
                   {PTO_INT8, 'i'},  {PTO_INT16, 'i'},  {PTO_INT32, 'i'},  {PTO_INT64, 'i'},
                   {PTO_UINT8, 'u'}, {PTO_UINT16, 'u'}, {PTO_UINT32, 'u'}, {PTO_UINT64, 'u'}};

/* NumPy's letter for a dtype, or 0 if NumPy lacks it. */
static char numpy_kind(pto_dtype dtype)
{
    for (size_t i = 0; i < PTO_COUNT_OF(numpy_types); i++)
        if (numpy_types[i].dtype == dtype)
            return numpy_types[i].kind;
    return 0;
}

/* PTO_DTYPE_COUNT for plain bytes. */
static pto_dtype dtype_of(const pto_npy *npy)
{
    for (size_t i = 0; i < PTO_COUNT_OF(numpy_types); i++)
        if (numpy_types[i].kind == npy->kind &&
            pto_dtype_bits(numpy_types[i].dtype) == 8 * npy->item_bytes)
            return numpy_types[i].dtype;
    return PTO_DTYPE_COUNT;
}

static bool holds_integers(const pto_npy *npy)
{
    return npy->kind == 'i' || npy->kind == 'u';
}

/* How a tensor appears in a .npy file. 4-bit elements stay packed, two to a byte. */
static pto_npy numpy_form(const pto_tensor *tensor)
{
    char kind = numpy_kind(tensor->dtype);
    pto_npy npy = {.kind = kind ? kind : 'u',
                   .item_bytes = (int)pto_dtype_bytes(tensor->dtype, 1),
                   .rank = tensor->rank,
                   .elements = pto_tensor_elements(tensor)};
    memcpy(npy.shape, tensor->shape, sizeof tensor->shape);
    if (pto_dtype_bits(tensor->dtype) == 4) {
        npy.elements = pto_dtype_bytes(tensor->dtype, npy.elements);
        if (npy.rank > 0 && npy.shape[npy.rank - 1] % 2 == 0)
            npy.shape[npy.rank - 1] /= 2;
        else
            npy.rank = 1, npy.shape[0] = npy.elements;
    }
    return npy;
}

static bool same_shape(const pto_npy *a, const pto_npy *b)
{
    for (int i = 0, j = 0;; i++, j++) {
        while (i < a->rank && a->shape[i] == 1)
            i++;
        while (j < b->rank && b->shape[j] == 1)
            j++;
        if (i == a->rank || j == b->rank)
            return i == a->rank && j == b->rank;
        if (a->shape[i] != b->shape[j])
            return false;
    }
}

static void add_shape(pto_text *text, const pto_npy *npy)
{
    for (int axis = 0; axis < npy->rank; axis++)
        pto_text_add(text, "%s%" PRId64, axis ? "x" : "", npy->shape[axis]);
    if (npy->rank == 0)
        pto_text_add(text, "()");
}

static pto_status check_shape(const pto_npy *file, const pto_tensor *tensor, bool any_shape,
                              pto_error *error)
{
    pto_npy wanted = numpy_form(tensor);
    if (any_shape ? file->elements >= wanted.elements : same_shape(file, &wanted))
        return PTO_OK;
    pto_text text = {0};
    add_shape(&text, file);
    pto_text_add(&text, ", but tensor %s needs ", tensor->name);
    if (any_shape)
        pto_text_add(&text, "at least %" PRId64 " elements", wanted.elements);
    else
        add_shape(&text, &wanted);
    pto_fail(error, PTO_BAD_INPUT, "its shape is %s", pto_text_str(&text));
    pto_text_free(&text);
    return PTO_BAD_INPUT;
}

/* Whether the file's elements are the tensor's, bit for bit. */
static bool has_bits_of(const pto_npy *file, pto_dtype dtype)
{
    if (numpy_kind(dtype))
        return dtype_of(file) == dtype;
    return file->item_bytes == pto_dtype_bytes(dtype, 1) &&
           (holds_integers(file) || dtype_of(file) == PTO_DTYPE_COUNT);
}

static pto_status wrong_dtype(const pto_npy *file, const pto_tensor *tensor, pto_error *error)
{
    pto_dtype found = dtype_of(file);
    char hint[64] = "";
    if (!numpy_kind(tensor->dtype))
        snprintf(hint, sizeof hint, "; NumPy lacks that dtype, so save its bits as uint%d",
                 8 * (int)pto_dtype_bytes(tensor->dtype, 1));
    return pto_fail(error, PTO_BAD_INPUT, "its dtype is %s, but tensor %s needs %s%s",
                    found == PTO_DTYPE_COUNT ? "plain bytes" : pto_dtype_name(found), tensor->name,
                    pto_dtype_name(tensor->dtype), hint);
}

static pto_status read_exactly(FILE *stream, void *data, int64_t bytes, pto_error *error)
{
    if (fread(data, 1, (size_t)bytes, stream) == (size_t)bytes)
        return PTO_OK;
    if (ferror(stream))
        return pto_fail(error, PTO_HOST_FAILURE, "cannot read it: %s", strerror(errno));
    return pto_fail(error, PTO_BAD_INPUT, "it is truncated: it has less data than its shape needs");
}

/* Walks a file's elements, giving each one's index in C order. */
typedef struct {
    int64_t index, position[PTO_NPY_MAX_RANK], stride[PTO_NPY_MAX_RANK];
} element_walk;

static void advance(element_walk *walk, const pto_npy *file)
{
    if (!file->fortran_order) {
        walk->index++;
        return;
    }
    for (int axis = 0; axis < file->rank; axis++) {
        walk->index += walk->stride[axis];
        if (++walk->position[axis] < file->shape[axis])
            return;
        walk->index -= walk->stride[axis] * file->shape[axis];
        walk->position[axis] = 0;
    }
}

/* Changes an integer's width. False if its value does not fit. */
static bool resize_integer(uint64_t *bits, const pto_npy *file, pto_dtype dtype)
{
    int unused_bits = 64 - 8 * file->item_bytes, width = pto_dtype_bits(dtype);
    bool is_signed = pto_dtypes[dtype].dtype_class == PTO_CLASS_SIGNED;
    if (file->kind == 'i') {
        int64_t value = (int64_t)(*bits << unused_bits) >> unused_bits;
        *bits = (uint64_t)value;
        if (value < 0)
            return is_signed && value >> (width - 1) == -1;
    }
    return *bits <= UINT64_MAX >> (64 - width + is_signed);
}

/* Reads the first `count` elements in C order. With `resize`, they change width to `dtype`. */
static pto_status read_elements(FILE *stream, const pto_npy *file, pto_dtype dtype, bool resize,
                                int64_t count, uint8_t *data, pto_error *error)
{
    if (count == 0 || (!resize && !file->big_endian && !file->fortran_order))
        return read_exactly(stream, data, count * file->item_bytes, error);
    element_walk walk = {0};
    for (int64_t axis = file->rank - 1, stride = 1; axis >= 0; stride *= file->shape[axis--])
        walk.stride[axis] = stride;
    enum { BLOCK_ELEMENTS = 4096 };
    uint8_t block[8 * BLOCK_ELEMENTS + 8] = {0};
    int unused_bits = 64 - 8 * file->item_bytes;
    pto_dtype stored = pto_dtype_bits(dtype) == 4 ? PTO_UINT8 : dtype;
    for (int64_t left = file->elements; left > 0; left -= BLOCK_ELEMENTS) {
        int64_t in_block = PTO_MIN(left, BLOCK_ELEMENTS);
        PTO_TRY(read_exactly(stream, block, in_block * file->item_bytes, error));
        for (int64_t i = 0; i < in_block; i++, advance(&walk, file)) {
            if (walk.index >= count)
                continue;
            uint64_t bits;
            memcpy(&bits, block + i * file->item_bytes, sizeof bits);
            bits =
                (file->big_endian ? __builtin_bswap64(bits) : bits << unused_bits) >> unused_bits;
            if (resize && !resize_integer(&bits, file, dtype))
                return pto_fail(error, PTO_BAD_INPUT,
                                "element %" PRId64 " is %.0Lf, which does not fit %s", walk.index,
                                file->kind == 'i' ? (long double)(int64_t)bits : (long double)bits,
                                pto_dtype_name(dtype));
            pto_store_bits(stored, data, walk.index, bits);
        }
    }
    return PTO_OK;
}

static pto_status load_array(FILE *stream, const pto_npy *file, const pto_tensor *tensor,
                             bool any_shape, void *data, pto_error *error)
{
    bool resize = !has_bits_of(file, tensor->dtype);
    if (resize && (!holds_integers(file) || pto_dtype_is_float(tensor->dtype) ||
                   pto_dtype_bits(tensor->dtype) < 32))
        return wrong_dtype(file, tensor, error);
    PTO_TRY(check_shape(file, tensor, any_shape, error));
    return read_elements(stream, file, tensor->dtype, resize, numpy_form(tensor).elements, data,
                         error);
}

static pto_status load_raw(FILE *stream, const pto_tensor *tensor, bool any_shape, void *data,
                           pto_error *error)
{
    int64_t bytes = (int64_t)fread(data, 1, (size_t)tensor->bytes, stream);
    if (ferror(stream))
        return pto_fail(error, PTO_HOST_FAILURE, "cannot read it: %s", strerror(errno));
    if (bytes >= (int64_t)strlen(PTO_NPY_MAGIC) &&
        memcmp(data, PTO_NPY_MAGIC, strlen(PTO_NPY_MAGIC)) == 0)
        return pto_fail(error, PTO_BAD_INPUT, "it is a NumPy file, so its name must end in .npy");
    if (bytes == tensor->bytes && (any_shape || fgetc(stream) == EOF))
        return PTO_OK;
    return pto_fail(error, PTO_BAD_INPUT,
                    "it has %s%" PRId64 " bytes, but tensor %s needs %" PRId64 " (%" PRId64
                    " elements of %s)",
                    bytes == tensor->bytes ? "more than " : "", bytes, tensor->name, tensor->bytes,
                    pto_tensor_elements(tensor), pto_dtype_name(tensor->dtype));
}

pto_status pto_tensor_load(const char *path, const pto_tensor *tensor, bool any_shape, void *data,
                           pto_error *error)
{
    FILE *stream;
    PTO_TRY(pto_open_input(path, &stream, error));
    pto_npy file;
    pto_status status;
    if (!pto_has_suffix(path, ".npy"))
        status = load_raw(stream, tensor, any_shape, data, error);
    else if ((status = pto_npy_read(stream, &file, error)) == PTO_OK)
        status = load_array(stream, &file, tensor, any_shape, data, error);
    fclose(stream);
    return status == PTO_OK ? PTO_OK : pto_error_context(error, "%s", path);
}

double pto_usual_tolerance(pto_dtype dtype)
{
    static const double tolerance[PTO_DTYPE_COUNT] = {
        [PTO_FP64] = 1e-9, [PTO_FP32] = 1e-4, [PTO_FP16] = 2e-3, [PTO_BF16] = 1.6e-2};
    return tolerance[dtype];
}

static pto_status load_expected(FILE *stream, bool is_npy, pto_tensor golden, bool any_shape,
                                pto_expected *expected, pto_error *error)
{
    pto_npy file;
    if (is_npy) {
        PTO_TRY(pto_npy_read(stream, &file, error));
        pto_dtype found = dtype_of(&file);
        if (found != PTO_DTYPE_COUNT && !has_bits_of(&file, golden.dtype) &&
            pto_dtype_is_float(found) == pto_dtype_is_float(golden.dtype) &&
            pto_dtype_bits(found) > pto_dtype_bits(golden.dtype))
            golden.dtype = found;
    }
    golden.bytes = pto_dtype_bytes(golden.dtype, pto_tensor_elements(&golden));
    expected->dtype = golden.dtype;
    expected->data = malloc((size_t)golden.bytes + 1);
    if (!expected->data)
        return pto_out_of_memory(error);
    return is_npy ? load_array(stream, &file, &golden, any_shape, expected->data, error)
                  : load_raw(stream, &golden, any_shape, expected->data, error);
}

pto_status pto_expected_load(const char *path, const pto_tensor *tensor, pto_expected *expected,
                             pto_error *error)
{
    double tolerance = pto_usual_tolerance(tensor->dtype);
    *expected = (pto_expected){.rtol = tolerance, .atol = tolerance};
    FILE *stream;
    PTO_TRY(pto_open_input(path, &stream, error));
    pto_status status =
        load_expected(stream, pto_has_suffix(path, ".npy"), *tensor, false, expected, error);
    fclose(stream);
    if (status == PTO_OK)
        return PTO_OK;
    free(expected->data);
    expected->data = NULL;
    return pto_error_context(error, "%s", path);
}

pto_status pto_tensor_save(pto_output *output, const char *path, const pto_tensor *tensor,
                           const void *data, pto_error *error)
{
    if (pto_has_suffix(path, ".npy")) {
        pto_npy npy = numpy_form(tensor);
        pto_npy_write(output->stream, &npy);
    }
    if (fwrite(data, 1, (size_t)tensor->bytes, output->stream) != (size_t)tensor->bytes)
        return pto_fail(error, PTO_HOST_FAILURE, "cannot write %s: %s", path, strerror(errno));
    return PTO_OK;
}
