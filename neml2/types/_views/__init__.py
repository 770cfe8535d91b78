"""Region views, whose methods count axes by position within one region."""

from ._fixed_shape import AxisKind, BaseView, BatchView, IndexedView, KView, View
from ._shaped import DynamicBatchView, ShapedView, SubBatchView, TensorBaseView
