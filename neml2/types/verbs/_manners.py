"""How a value behaves towards Python, numpy and autograd."""

from __future__ import annotations

from typing import Any, NoReturn, Self

import torch
from numpy.typing import DTypeLike, NDArray
from torch.autograd.forward_ad import unpack_dual

from ..._compat import is_compiling
from ..._core import Core, entry_point, is_scalar, line_up, wrap
from ...axes import AxisError


class Manners(Core):
    __slots__ = ()

    @entry_point()
    def item(self) -> Any:
        """The only entry, as a Python number.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar([2.5], dims="grain").item()
            2.5
        """
        if self._data.numel() != 1:
            raise AxisError(
                f"there are {self._data.numel()} entries, not one. "
                "Select or reduce the axes, and take a component with .component(...)."
            )
        return self._data.item()

    def __float__(self) -> float:
        # The math module calls this unasked, and the derivative would come out as zero.
        if not is_compiling() and unpack_dual(self._data).tangent is not None:
            raise TypeError(
                "a Python float cannot carry the derivative that is being taken. Use the functions of "
                "neml2.types in place of those of math, or .item() if a constant is meant."
            )
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else str(self)

    def to_numpy(self) -> NDArray[Any]:
        """A detached copy of the physical components, with axes in the order of `dims`.

        Examples:
            >>> from neml2.types import SR2
            >>> SR2.fill(1, 2, 3, 4, 5, 6).to_numpy()
            array([1., 2., 3., 4., 5., 6.])
        """
        data = self._physical()
        return (data.float() if data.dtype == torch.bfloat16 else data).numpy(force=True).copy()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if not is_scalar(self):
            raise TypeError(
                f"only a Scalar converts to an array implicitly, not {self._describe()}. Say which numbers "
                "are meant: .to_numpy() or .to_xarray() for physical components, .data for the stored ones."
            )
        if copy is False:
            raise ValueError("a Scalar converts to an array by copying. Use .data for the tensor itself.")
        return self.to_numpy() if dtype is None else self.to_numpy().astype(dtype, copy=False)

    # Without this, Python would iterate by calling __getitem__ with 0, 1, 2...
    def __iter__(self) -> NoReturn:
        raise TypeError(
            f"{self._describe()} is not iterable, since no axis comes first by right. "
            "Loop over positions with .isel(...), or over .groupby(...); .data is the torch tensor."
        )

    @property
    def requires_grad(self) -> bool:
        """Whether autograd follows the data.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar(1).requires_grad
            False
        """
        return self._data.requires_grad

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Have autograd follow the data, in place as in torch, and return the value.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar(1).requires_grad_().requires_grad
            True
        """
        self._data.requires_grad_(requires_grad)
        return self

    @entry_point()
    def detach(self) -> Self:
        """The value cut off from the autograd graph, with the same memory.

        Examples:
            >>> from neml2.types import Scalar
            >>> Scalar(1).requires_grad_().detach().requires_grad
            False
        """
        return self._with_data(self._data.detach())

    @property
    def grad(self) -> Self | None:
        """What `backward` has accumulated, with this value's type, axes and labels; None before that.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([1, 2], dims="grain").requires_grad_()
            >>> (x * x).sum().backward()
            >>> x.grad.dims, x.grad.data.tolist()
            (('grain',), [2.0, 4.0])
        """
        grad = self._data.grad
        return None if grad is None else wrap(type(self), grad, self._layout, self._labels)

    @entry_point()
    def backward(
        self, gradient: Self | None = None, retain_graph: bool | None = None, create_graph: bool = False
    ) -> None:
        """Accumulate gradients, as in torch. More than one entry needs a `gradient` of the same type.

        Examples:
            >>> from neml2.types import Scalar
            >>> x = Scalar([1, 2], dims="grain").requires_grad_()
            >>> (3 * x).backward(Scalar([1, 10], dims="grain"))
            >>> x.grad.data.tolist()
            [3.0, 30.0]
        """
        data, seed = self._data, None
        if gradient is not None:
            if not isinstance(gradient, type(self)):
                raise TypeError(f"gradient must be a {type(self).__name__}, not {type(gradient).__name__}.")
            (data, seed), _, _ = line_up([self, gradient], broadcast_base=True)
            if torch.broadcast_shapes(data.shape, seed.shape).numel() != data.numel():
                raise AxisError("the gradient has axes that the value lacks. Select or sum over them first.")
            seed = seed.to(data).expand_as(data)
        elif data.numel() != 1:
            raise AxisError(
                f"there are {data.numel()} entries, not one. Reduce them to a loss, such as with .sum(), "
                "or pass a gradient."
            )
        torch.autograd.backward(data, seed, retain_graph, create_graph)
