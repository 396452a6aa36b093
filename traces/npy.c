#include "traces/npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAGIC_BYTES = sizeof PTO_NPY_MAGIC - 1, MAX_HEADER_BYTES = 16384, HEADER_ALIGNMENT = 64 };

static bool accept(const char **at, const char *word)
{
    *at += strspn(*at, " \t\r\n");
    if (strncmp(*at, word, strlen(word)) != 0)
        return false;
    *at += strlen(word);
    return true;
}

static bool read_string(const char **at, char string[static 32])
{
    if (!accept(at, "'") && !accept(at, "\""))
        return false;
    const char *end = strchr(*at, (*at)[-1]);
    if (!end || end - *at >= 32)
        return false;
    snprintf(string, 32, "%.*s", (int)(end - *at), *at);
    *at = end + 1;
    return true;
}

static bool read_shape(const char **at, pto_npy *npy)
{
    if (!accept(at, "("))
        return false;
    for (npy->rank = 0; !accept(at, ")"); accept(at, ",")) {
        if (!isdigit((unsigned char)**at) || npy->rank == PTO_NPY_MAX_RANK)
            return false;
        char *end;
        npy->shape[npy->rank++] = strtoll(*at, &end, 10);
        *at = end + (*end == 'L'); /* as Python 2 wrote it */
    }
    return true;
}

static bool read_dictionary(const char *at, pto_npy *npy, char descr[static 32])
{
    bool has_order = false, has_shape = false;
    if (!accept(&at, "{"))
        return false;
    for (; !accept(&at, "}"); accept(&at, ",")) {
        char key[32];
        if (!read_string(&at, key) || !accept(&at, ":"))
            return false;
        bool valid = false;
        if (strcmp(key, "descr") == 0) {
            if (accept(&at, "["))
                return snprintf(descr, 32, "structured") > 0;
            valid = read_string(&at, descr);
        } else if (strcmp(key, "fortran_order") == 0) {
            npy->fortran_order = accept(&at, "True");
            valid = has_order = npy->fortran_order || accept(&at, "False");
        } else if (strcmp(key, "shape") == 0) {
            valid = has_shape = read_shape(&at, npy);
        }
        if (!valid)
            return false;
    }
    return *descr && has_order && has_shape;
}

static pto_status parse_header(const char *header, pto_npy *npy, pto_error *error)
{
    char descr[32] = "";
    if (!read_dictionary(header, npy, descr))
        return pto_fail(error, PTO_BAD_INPUT, "its .npy header is damaged");
    const char *type = descr + (strchr("<>|=", *descr) != NULL);
    if (strlen(type) != 2 || !strchr("fiubV", type[0]) || !strchr("1248", type[1]))
        return pto_fail(error, PTO_BAD_INPUT,
                        "its NumPy dtype is '%s'; only floats and integers of up to 64 bits, and "
                        "booleans, can be read",
                        descr);
    npy->kind = type[0];
    npy->item_bytes = type[1] - '0';
    npy->big_endian = *descr == '>';
    npy->elements = 1;
    for (int axis = 0; axis < npy->rank; axis++)
        if (__builtin_mul_overflow(npy->elements, npy->shape[axis], &npy->elements) ||
            npy->elements > INT64_MAX / 8)
            return pto_fail(error, PTO_BAD_INPUT, "its header claims an impossibly large shape");
    return PTO_OK;
}

pto_status pto_npy_read(FILE *stream, pto_npy *npy, pto_error *error)
{
    *npy = (pto_npy){0};
    uint8_t start[MAGIC_BYTES + 2] = {0};
    if (fread(start, sizeof start, 1, stream) != 1 ||
        memcmp(start, PTO_NPY_MAGIC, MAGIC_BYTES) != 0)
        return pto_fail(error, PTO_BAD_INPUT,
                        "it is not a .npy file but %s; save one array with numpy.save",
                        memcmp(start, "PK", 2) == 0 ? "a zip archive, such as .npz or .pt"
                                                    : "something else (raw bytes belong in .bin)");
    int version = start[MAGIC_BYTES];
    if (version < 1 || version > 3)
        return pto_fail(error, PTO_BAD_INPUT, "its .npy version is %d; 1, 2 and 3 can be read",
                        version);
    uint32_t length = 0;
    char header[MAX_HEADER_BYTES + 1];
    bool has_length = fread(&length, version == 1 ? 2 : 4, 1, stream) == 1;
    if (has_length && length > MAX_HEADER_BYTES)
        return pto_fail(error, PTO_BAD_INPUT,
                        "its header claims %" PRIu32 " bytes; the limit is %d", length,
                        MAX_HEADER_BYTES);
    if (!has_length || fread(header, 1, length, stream) != length)
        return pto_fail(error, PTO_BAD_INPUT, "it is truncated inside its header");
    header[length] = '\0';
    return parse_header(header, npy, error);
}

void pto_npy_write(FILE *stream, const pto_npy *npy)
{
    char header[64 + 24 * PTO_NPY_MAX_RANK];
    int length = sprintf(header, "{'descr': '%c%c%d', 'fortran_order': False, 'shape': (",
                         npy->item_bytes == 1 ? '|' : '<', npy->kind, npy->item_bytes);
    for (int axis = 0; axis < npy->rank; axis++)
        length += sprintf(header + length, "%" PRId64 ", ", npy->shape[axis]);
    length += sprintf(header + length, "), }");
    int prefix_bytes = MAGIC_BYTES + 4;
    int padded = (int)pto_round_up(prefix_bytes + length + 1, HEADER_ALIGNMENT) - prefix_bytes;
    fprintf(stream, PTO_NPY_MAGIC "%c%c%c%c%-*s\n", 1, 0, padded & 0xff, padded >> 8, padded - 1,
            header);
}
