#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

pto_status pto_open_input(const char *path, FILE **stream, pto_error *error)
{
    struct stat info;
    if (stat(path, &info) == 0 && S_ISDIR(info.st_mode))
        return pto_fail(error, PTO_BAD_INPUT, "cannot read %s: it is a directory", path);
    *stream = fopen(path, "rbe");
    return *stream ? PTO_OK
                   : pto_fail(error, PTO_BAD_INPUT, "cannot read %s: %s", path, strerror(errno));
}

pto_status pto_read_file(const char *path, size_t limit_bytes, pto_text *text, pto_error *error)
{
    FILE *stream;
    PTO_TRY(pto_open_input(path, &stream, error));
    char block[16384];
    size_t total = 0, got;
    while (total <= limit_bytes && (got = fread(block, 1, sizeof block, stream)) > 0) {
        pto_text_add_bytes(text, block, got);
        total += got;
    }
    int cause = ferror(stream) ? errno : 0;
    fclose(stream);
    if (cause)
        return pto_fail(error, PTO_HOST_FAILURE, "cannot read %s: %s", path, strerror(cause));
    if (total > limit_bytes)
        return pto_fail(error, PTO_BAD_INPUT, "%s is larger than the limit of %zu bytes", path,
                        limit_bytes);
    return text->failed ? pto_out_of_memory(error) : PTO_OK;
}

bool pto_has_suffix(const char *path, const char *suffix)
{
    size_t length = strlen(path), suffix_length = strlen(suffix);
    return length >= suffix_length && strcasecmp(path + length - suffix_length, suffix) == 0;
}

static pto_status cannot_write(pto_output *output, const char *path, pto_error *error)
{
    pto_fail(error, PTO_HOST_FAILURE, "cannot write %s: %s", path, strerror(errno));
    pto_output_discard(output);
    return PTO_HOST_FAILURE;
}

static int create_temporary(const pto_output *output, mode_t mode)
{
    return open(output->temporary_path, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
}

static int open_beside_target(pto_output *output)
{
    char *name;
    if (asprintf(&name, "%s.%d.%p.tmp", output->path, getpid(), (void *)output) < 0)
        return -1;
    output->temporary_path = name;
    int descriptor = open(dirname(strdupa(name)), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
    /* Network file systems have no O_TMPFILE. */
    if (descriptor < 0 && (descriptor = create_temporary(output, 0666)) >= 0)
        unlink(name);
    return descriptor;
}

pto_status pto_output_open(pto_output *output, const char *path, pto_error *error)
{
    *output = (pto_output){0};
    struct stat info;
    bool exists = stat(path, &info) == 0, replaces = exists && S_ISREG(info.st_mode);
    output->path = replaces ? realpath(path, NULL) : strdup(path);
    if (!output->path || (replaces && access(path, W_OK) != 0))
        return cannot_write(output, path, error);
    int descriptor =
        exists && !replaces ? open(path, O_WRONLY | O_CLOEXEC) : open_beside_target(output);
    if (descriptor < 0)
        return cannot_write(output, path, error);
    if (replaces)
        fchmod(descriptor, info.st_mode & 0777);
    output->stream = fdopen(descriptor, "wb");
    if (!output->stream) {
        close(descriptor);
        return cannot_write(output, path, error);
    }
    return PTO_OK;
}

/* For a file that cannot be linked into its directory. */
static bool copy_to_name(const pto_output *output)
{
    struct stat info;
    int source = fileno(output->stream);
    int copy = fstat(source, &info) == 0 ? create_temporary(output, 0600) : -1;
    if (copy < 0)
        return false;
    fchmod(copy, info.st_mode & 0777);
    off_t done = 0;
    while (done < info.st_size && sendfile(copy, source, &done, (size_t)(info.st_size - done)) > 0)
        continue;
    return close(copy) == 0 && done == info.st_size;
}

static bool give_name(pto_output *output)
{
    char self[64];
    snprintf(self, sizeof self, "/proc/self/fd/%d", fileno(output->stream));
    return linkat(AT_FDCWD, self, AT_FDCWD, output->temporary_path, AT_SYMLINK_FOLLOW) == 0 ||
           copy_to_name(output);
}

pto_status pto_output_flush(pto_output *output, pto_error *error)
{
    bool failed = output->stream && (fflush(output->stream) != 0 || ferror(output->stream));
    return failed ? cannot_write(output, output->path, error) : PTO_OK;
}

pto_status pto_output_commit(pto_output *output, pto_error *error)
{
    PTO_TRY(pto_output_flush(output, error));
    if (output->temporary_path && !give_name(output))
        return cannot_write(output, output->path, error);
    int closed = fclose(output->stream);
    output->stream = NULL;
    if (closed != 0 ||
        (output->temporary_path && rename(output->temporary_path, output->path) != 0))
        return cannot_write(output, output->path, error);
    pto_output_discard(output);
    return PTO_OK;
}

void pto_output_discard(pto_output *output)
{
    if (output->stream)
        fclose(output->stream);
    if (output->temporary_path)
        unlink(output->temporary_path);
    free(output->temporary_path);
    free(output->path);
    *output = (pto_output){0};
}
