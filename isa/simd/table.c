#include "isa/simd/target.h"

#define QUOTE_(word) #word
#define QUOTE(word) QUOTE_(word)

const pto_simd PASTE(pto_simd_, PTO_SIMD_PATH) = {
    .name = QUOTE(PTO_SIMD_PATH),
    .real_fn = ON_PATH(real_fn),
    .integer_fn = ON_PATH(integer_fn),
    .fill = ON_PATH(fill),
    .widen = ON_PATH(widen),
    .narrow = ON_PATH(narrow),
    .convert = ON_PATH(convert),
    .copy = ON_PATH(copy),
    .compare = ON_PATH(compare),
    .select = ON_PATH(select),
    .gather = ON_PATH(gather),
    .count_below = ON_PATH(count_below),
    .find = ON_PATH(find),
    .sort_run = ON_PATH(sort_run),
    .merge = ON_PATH(merge),
    .philox = ON_PATH(philox),
    .seeded = ON_PATH(seeded),
    .gemm = ON_PATH(gemm),
};
