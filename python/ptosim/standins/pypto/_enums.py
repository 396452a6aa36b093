"""PyPTO's enumerations. Operators pass their members to C by name."""

from enum import Enum, IntEnum, auto


class _Named(IntEnum):
    """Numbered from 0, and printed as Class.MEMBER."""

    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[int]) -> int:
        return count

    def __repr__(self) -> str:
        return f"{type(self).__name__}.{self.name}"

    def __format__(self, specification: str) -> str:
        return format(repr(self), specification)

    __str__ = __repr__


class DataType(_Named):
    DT_INT4 = auto()
    DT_INT8 = auto()
    DT_INT16 = auto()
    DT_INT32 = auto()
    DT_INT64 = auto()
    DT_FP8 = auto()
    DT_FP16 = auto()
    DT_FP32 = auto()
    DT_BF16 = auto()
    DT_HF4 = auto()
    DT_HF8 = auto()
    DT_UINT8 = auto()
    DT_UINT16 = auto()
    DT_UINT32 = auto()
    DT_UINT64 = auto()
    DT_BOOL = auto()
    DT_DOUBLE = auto()
    DT_FP8E4M3 = auto()
    DT_FP8E5M2 = auto()
    DT_FP8E8M0 = auto()
    DT_FP4_E2M1X2 = auto()
    DT_FP4_E1M2X2 = auto()
    DT_FP4_E2M1 = auto()
    DT_FP4_E1M2 = auto()
    DT_BOTTOM = auto()

    def __bool__(self) -> bool:
        return True


class TileOpFormat(_Named):
    TILEOP_ND = auto()
    TILEOP_NZ = auto()


class CachePolicy(_Named):
    NONE_CACHEABLE = auto()


class RunMode(_Named):
    NPU = auto()
    SIM = auto()


class CompStage(_Named):
    ALL_COMPLETE = auto()
    TENSOR_GRAPH = auto()
    TILE_GRAPH = auto()
    EXECUTE_GRAPH = auto()
    CODEGEN_INSTRUCTION = auto()
    CODEGEN_BINARY = auto()


class CastMode(_Named):
    CAST_NONE = auto()
    CAST_RINT = auto()
    CAST_ROUND = auto()
    CAST_FLOOR = auto()
    CAST_CEIL = auto()
    CAST_TRUNC = auto()
    CAST_ODD = auto()


class SaturationMode(_Named):
    OFF = auto()
    ON = auto()


class PrecisionType(_Named):
    INTRINSIC = auto()
    HIGH_PRECISION = auto()


class TopKAlgo(_Named):
    MERGE_SORT = auto()
    RADIX_SELECT = auto()


class ReLuType(_Named):
    NO_RELU = auto()
    RELU = auto()


class TransMode(_Named):
    CAST_NONE = auto()
    CAST_RINT = auto()
    CAST_ROUND = auto()


class DequantScaleRoundingMode(_Named):
    ROUND_UP = auto()
    ROUND_DOWN = auto()


class OpType(_Named):
    EQ = auto()
    NE = auto()
    LT = auto()
    LE = auto()
    GT = auto()
    GE = auto()


class OutType(_Named):
    BOOL = auto()
    BIT = auto()


class ScatterMode(_Named):
    NONE = auto()
    ADD = auto()
    MULTIPLY = auto()


class AtomicType(_Named):
    SET = auto()
    ADD = auto()


class AtomicRMWMode(_Named):
    ADD = auto()
    MIN = auto()
    MAX = auto()


class ReduceMode(_Named):
    ATOMIC_ADD = auto()


class StatusType(Enum):
    """Marks an axis in an annotation. Not an integer, which would be an extent."""

    DYN = auto()
    DYNAMIC = auto()
    STATIC = auto()
