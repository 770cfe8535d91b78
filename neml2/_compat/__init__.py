"""What depends on the inner workings of torch. No other package uses a private name of it."""

from ._dynamo import teach_operators
from ._private import require
from ._tracing import (
    any_true,
    at_trace_time,
    can_read,
    eager_cache,
    is_compiler_on,
    is_compiling,
    is_fake,
    is_plain,
    is_transformed,
    lasting,
    plain_integer,
    read_numbers,
    refuse_if_any,
    uncompiled,
    unrecorded,
    untraced,
)
from ._transforms import (
    as_plain_operators,
    calling_transform,
    check_module_attributes,
    is_branching_error,
    is_dtype_error,
    is_fixed_size_error,
    is_numpy_error,
    is_traced_input,
    memory_of,
    register_container,
    same_memory,
)
