#include "isa/simd.h"

#include "base/text.h"

extern const pto_simd pto_simd_avx512, pto_simd_avx2, pto_simd_portable;

pto_status pto_simd_select(const char *name, const pto_simd **simd, pto_error *error)
{
    const pto_simd *paths[3];
    const char *names[4] = {0};
    int count = 0, chosen = 0;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq"))
        paths[count++] = &pto_simd_avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        paths[count++] = &pto_simd_avx2;
#endif
    paths[count++] = &pto_simd_portable;
    for (int i = 0; i < count; i++)
        names[i] = paths[i]->name;
    if (name)
        PTO_TRY(pto_parse_choice("SIMD path for this host", name, names, &chosen, error));
    *simd = paths[chosen];
    return PTO_OK;
}
