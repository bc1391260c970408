"""Calls between compiled functions, arranged so that compiling is quick.

Left to itself, Numba optimises each function, and makes machine code for it, together with all that it calls.
A loop six calls deep is compiled six times, and again for each constant that it is called with. And a tuple
of thirty arrays is passed as two hundred numbers. Here a callee is translated once, is optimised only as part
of the kernel that Python calls, and takes large tuples by reference.
"""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import numpy as np
from numba.core import cgutils, compiler, types
from numba.core.codegen import JITCodeLibrary
from numba.core.imputils import impl_ret_borrowed
from numba.core.registry import cpu_target
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    lower_builtin,
    lower_cast,
    lower_getattr_generic,
    models,
    register_model,
    type_callable,
)

Bundle = TypeVar("Bundle", bound=type)

_BY_REFERENCE: set[type] = set()


def by_reference(bundle: Bundle) -> Bundle:
    """Mark a NamedTuple that compiled callees get by its address. They can only read its fields by name."""
    _BY_REFERENCE.add(bundle)
    return bundle


def link_calls(function: Callable[..., Any], options: dict[str, Any], *aliases: Callable[..., Any]) -> None:
    """Let compiled code call a function, or an alias of it. `options` are those of `njit`."""

    @cache
    def translate(arguments: tuple[types.Type, ...]) -> compiler.CompileResult:
        flags, context = compiler.Flags(), cpu_target.target_context
        cpu_target.options.parse_as_flags(flags, options | {"nopython": True})
        flags.no_compile = flags.no_cpython_wrapper = True
        library, body = _Unoptimised(context.codegen(), function.__name__), _version(function, arguments)
        return compiler.compile_extra(
            cpu_target.typing_context, context, body, arguments, None, flags, {}, library
        )

    def signature(*arguments: types.Type) -> Any:
        return translate(tuple(map(_as_passed, arguments))).signature

    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        translated = translate(signature.args)
        context.add_linking_libs([translated.library, *translated.library.callees])
        result = context.call_internal(builder, translated.fndesc, signature, arguments)
        # The callee counts no references, so a caller that does must claim any array that comes back.
        return impl_ret_borrowed(context, builder, signature.return_type, result)

    signature.pysig = inspect.signature(function)  # type: ignore[attr-defined]
    for callee in (function, *aliases):
        type_callable(callee)(lambda context: signature)
        lower_builtin(callee, types.VarArg(types.Any))(call)


def _version(function: Any, arguments: tuple[types.Type, ...]) -> Callable[..., Any]:
    """The Python code to compile: for a generic function, that for the class of the first argument."""
    if not hasattr(function, "dispatch"):
        return function
    first = getattr(arguments[0], "bundle", arguments[0])
    kind = type(None) if first == types.none else first.instance_class
    return inspect.unwrap(function.dispatch(kind))


def span(vector: np.ndarray, start: int, stop: int) -> Any:
    """A slice of a contiguous vector, without the dozen checks that a slice compiles to.

    Like an index, it is checked only under NUMBA_BOUNDSCHECK=1.
    """
    return vector[start:stop]


@type_callable(span)
def _type_span(context: Any) -> Any:
    def signature(vector: Any, start: Any, stop: Any) -> Any:
        return vector(vector, types.intp, types.intp) if vector.ndim == 1 and vector.is_c_contig else None

    return signature


@lower_builtin(span, types.Array, types.intp, types.intp)
def _make_span(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    vector, start, stop = arguments
    part = context.make_array(signature.return_type)(context, builder, vector)
    if context.enable_boundscheck:
        for low, high in [(start.type(0), start), (start, stop), (stop, part.nitems)]:
            with cgutils.if_unlikely(builder, builder.icmp_signed(">", low, high)):
                context.call_conv.return_user_exc(builder, IndexError, ("span is out of bounds",))
    part.data, part.nitems = builder.gep(part.data, [start]), builder.sub(stop, start)
    part.shape = cgutils.pack_array(builder, [part.nitems])
    return impl_ret_borrowed(context, builder, signature.return_type, part._getvalue())


class _Unoptimised(JITCodeLibrary):
    """Code that only gets linked. Should Numba rename these steps, compiling would merely be slower."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.callees: dict[_Unoptimised, None] = {}
        """All that it calls, each after its first caller, for the kernel to link."""

    def add_linking_library(self, library: JITCodeLibrary) -> None:
        if isinstance(library, _Unoptimised):
            self.callees[library] = None
        else:
            super().add_linking_library(library)

    def _optimize_functions(self, module: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _as_passed(kind: types.Type) -> types.Type:
    """One type for all constants and signed integers, so that a callee is translated once."""
    is_signed = isinstance(kind, types.Integer) and kind.signed
    return types.int64 if is_signed else _by_address(types.unliteral(kind))


def _by_address(kind: types.Type) -> types.Type:
    is_marked = isinstance(kind, types.BaseNamedTuple) and kind.instance_class in _BY_REFERENCE
    return _Reference(kind) if is_marked else kind


class _Reference(types.Type):
    """The address of a tuple on the stack of the kernel that Python called."""

    def __init__(self, bundle: types.BaseNamedTuple) -> None:
        super().__init__(f"&{bundle}")
        self.bundle = bundle
        self.fields = dict(zip(bundle.fields, map(_by_address, bundle), strict=True))

    def can_convert_from(self, context: Any, other: types.Type) -> Conversion | None:
        return Conversion.safe if other == self.bundle else None


@register_model(_Reference)
class _Address(models.PrimitiveModel):
    def __init__(self, manager: Any, reference: _Reference) -> None:
        super().__init__(manager, reference, manager.lookup(reference.bundle).get_value_type().as_pointer())


@lower_cast(types.BaseNamedTuple, _Reference)
def _put_on_stack(context: Any, builder: Any, bundle: Any, reference: _Reference, value: Any) -> Any:
    return cgutils.alloca_once_value(builder, value)


@infer_getattr
class _Fields(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, reference: _Reference, name: str) -> types.Type | None:
        return reference.fields.get(name)


@lower_getattr_generic(_Reference)
def _read_field(context: Any, builder: Any, reference: _Reference, address: Any, name: str) -> Any:
    field = cgutils.gep_inbounds(builder, address, 0, reference.bundle.fields.index(name))
    return field if isinstance(reference.fields[name], _Reference) else builder.load(field)
