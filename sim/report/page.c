#include "sim/report/page.h"

static const unsigned char style[] = {
#include "style.css.inc"
};

static const unsigned char charts[] = {
#include "charts.js.inc"
};

void pto_page_begin(FILE *stream)
{
    fprintf(stream,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
            "script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<title>ptosim</title>\n<style>\n%s</style>\n"
            "<body>\n<noscript>This page needs JavaScript.</noscript>\n<main></main>\n"
            "<script id=\"data\" type=\"application/json\">",
            style);
}

void pto_page_end(FILE *stream, const unsigned char *const *scripts)
{
    fprintf(stream, "</script>\n<script>\n\"use strict\";\n%s", charts);
    for (; *scripts; scripts++)
        fprintf(stream, "\n%s", *scripts);
    fputs("</script>\n</body>\n</html>\n", stream);
}
