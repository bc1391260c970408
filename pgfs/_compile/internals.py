"""Quick compiling, built on Numba's internals. It is imported only for the releases that have been tested.

Left to itself, Numba optimises each function, and makes machine code for it, together with all that it calls.
A loop six calls deep is compiled six times, and again for each constant that it is called with. And a tuple
of thirty arrays is passed as two hundred numbers. Here a callee is translated once, is optimised only as part
of the kernel that Python calls, and takes large tuples by reference. An `on_demand` callee is left out of
that kernel, which calls it through a pointer that is filled on the first call.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

from numba.core import cgutils, compiler, errors, ir, lowering, typed_passes, types, typing
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import register_pass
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

BY_REFERENCE: set[type] = set()
ON_DEMAND: dict[tuple[str, str], Any] = {}
"""The dispatchers of callees that are compiled apart, by module and name."""

_RETURN_TYPES = {None: types.none, bool: types.boolean, int: types.int64, float: types.float64}

# They serve closures, array expressions and `with` blocks, none of which lean code has.
_IDLE_PASSES = {"inline_closure_likes", "nopython_rewrites", "with_lifting"}


def link_calls(names: list[Any], version: Callable[..., Any], options: dict[str, Any]) -> None:
    """Compile a call of any of `names` as one of `version(*types)`. `options` are those of `njit`."""

    @cache
    def translate(arguments: tuple[types.Type, ...]) -> compiler.CompileResult:
        flags, context = compiler.Flags(), cpu_target.target_context
        cpu_target.options.parse_as_flags(flags, options | {"nopython": True})
        flags.no_compile = flags.no_cpython_wrapper = True
        function = version(*arguments)
        library = _CalleeLibrary(context.codegen(), function.__name__)
        lean = LeanCompiler(cpu_target.typing_context, context, library, arguments, None, flags, {})
        return lean.compile_extra(function)

    def signature(*arguments: types.Type) -> Any:
        passed = tuple(map(_as_passed, arguments))
        if _name(function := version(*passed)) in ON_DEMAND:
            return typing.signature(_RETURN_TYPES[function.__annotations__["return"]], *passed)
        return translate(passed).signature

    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if (name := _name(version(*signature.args))) in ON_DEMAND:
            return _call_on_demand(context, builder, name, signature, arguments)
        translated = translate(signature.args)
        context.add_linking_libs([translated.library, *translated.library.callees])
        result = context.call_internal(builder, translated.fndesc, signature, arguments)
        # The callee counts no references, so a caller that does must claim any array that comes back.
        return impl_ret_borrowed(context, builder, signature.return_type, result)

    signature.pysig = inspect.signature(names[0])  # type: ignore[attr-defined]
    for callee in names:
        type_callable(callee)(lambda context: signature)
        lower_builtin(callee, types.VarArg(types.Any))(call)


def _name(function: Callable[..., Any]) -> tuple[str, str]:
    return function.__module__, function.__qualname__


def _address_of(name: tuple[str, str], signature: Any) -> int:
    """Compile an on-demand callee, or load it from the cache."""
    ON_DEMAND[name].compile(signature)
    compiled = ON_DEMAND[name].overloads[signature.args]
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


def _call_on_demand(context: Any, builder: Any, name: tuple[str, str], signature: Any, arguments: Any) -> Any:
    pointer = context.call_conv.get_function_type(signature.return_type, signature.args).as_pointer()
    slot = cgutils.add_global_variable(builder.module, pointer, builder.module.get_unique_name(name[1]))
    slot.linkage, slot.initializer = "internal", pointer(None)
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.load(slot))):
        python = context.get_python_api(builder)
        lock = python.gil_ensure()
        find = python.unserialize(python.serialize_object(partial(_address_of, name, signature)))
        with cgutils.if_likely(builder, cgutils.is_not_null(builder, find)):
            address = python.call_function_objargs(find, [])
            with cgutils.if_likely(builder, cgutils.is_not_null(builder, address)):
                builder.store(builder.bitcast(python.long_as_voidptr(address), pointer), slot)
            python.decref(address)
        python.decref(find)
        failed = cgutils.is_not_null(builder, python.err_occurred())
        python.gil_release(lock)
        with cgutils.if_unlikely(builder, failed):
            context.call_conv.return_exc(builder)
    status, result = context.call_conv.call_function(
        builder, builder.load(slot), signature.return_type, signature.args, arguments
    )
    with cgutils.if_unlikely(builder, status.is_error):
        context.call_conv.return_status_propagate(builder, status)
    return result


def define_span(span: Callable[..., Any]) -> None:
    def signature(vector: Any, start: Any, stop: Any) -> Any:
        return vector(vector, types.intp, types.intp) if vector.ndim == 1 and vector.is_c_contig else None

    def make(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, start, stop = arguments
        part = context.make_array(signature.return_type)(context, builder, vector)
        if context.enable_boundscheck:
            for low, high in [(start.type(0), start), (start, stop), (stop, part.nitems)]:
                with cgutils.if_unlikely(builder, builder.icmp_signed(">", low, high)):
                    context.call_conv.return_user_exc(builder, IndexError, ("span is out of bounds",))
        part.data, part.nitems = builder.gep(part.data, [start]), builder.sub(stop, start)
        part.shape = cgutils.pack_array(builder, [part.nitems])
        return impl_ret_borrowed(context, builder, signature.return_type, part._getvalue())

    type_callable(span)(lambda context: signature)
    lower_builtin(span, types.Array, types.intp, types.intp)(make)


def define_interrupt_check(check_interrupt: Callable[[], None]) -> None:
    def check(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        python = context.get_python_api(builder)
        function_type = cgutils.ir.FunctionType(cgutils.int32_t, [])
        check_signals = cgutils.get_or_insert_function(builder.module, function_type, "PyErr_CheckSignals")
        lock = python.gil_ensure()
        failed = builder.call(check_signals, [])
        python.gil_release(lock)
        with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, failed)):
            context.call_conv.return_exc(builder)
        return context.get_dummy_value()

    type_callable(check_interrupt)(lambda context: lambda: types.none)
    lower_builtin(check_interrupt)(check)


class LeanCompiler(compiler.CompilerBase):
    """Numba's compiler, without the work that only code which counts references needs."""

    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        own = {
            typed_passes.NativeLowering: _LeanLoweringPass,
            typed_passes.NopythonTypeInference: _LeanTypingPass,
        }
        pipeline.passes = [
            (own.get(step, step), description)
            for step, description in pipeline.passes
            if step.name() not in _IDLE_PASSES
        ]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Callable[..., Any]) -> compiler.CompileResult:
        if self.state.library is None:
            self.state.library = _EntryLibrary(self.state.targetctx.codegen(), function.__qualname__)
            self.state.library.enable_object_caching()
        with _remembering_call_types():
            return super().compile_extra(function)


@register_pass(mutates_CFG=True, analysis_only=False)
class _LeanTypingPass(typed_passes.NopythonTypeInference):
    """Lets a callee return a view, which Numba forbids where references are not counted."""

    _name = "pgfs_lean_typing"

    def run_pass(self, state: Any) -> bool:
        context = state.targetctx
        state.targetctx = context.subtarget(enable_nrt=True)
        try:
            return super().run_pass(state)
        finally:
            state.targetctx = context


@contextmanager
def _remembering_call_types() -> Iterator[None]:
    """Numba tries every overload of `+` or `[]` anew at each use. It holds its compiler's lock meanwhile."""
    resolve = types.Function.get_call_type
    outcomes: dict[Any, Any] = {}

    def recall(function: Any, context: Any, arguments: Any, keywords: Any) -> Any:
        key = function, *arguments, *dict(keywords).items()
        if key not in outcomes:
            try:
                outcomes[key] = resolve(function, context, arguments, keywords)
            except errors.TypingError as error:
                outcomes[key] = error
        if isinstance(outcomes[key], errors.TypingError):
            raise outcomes[key]
        return outcomes[key]

    types.Function.get_call_type = recall
    try:
        yield
    finally:
        types.Function.get_call_type = resolve


class _LeanLowering(lowering.Lower):
    """Emits few instructions for an array's element, and none for a variable's end."""

    def delvar(self, name: str) -> None:
        pass

    def lower_getitem(self, kind: Any, expression: Any, array: ir.Var, index: ir.Var, signature: Any) -> Any:
        if (address := self._element(array, index)) is None:
            return super().lower_getitem(kind, expression, array, index, signature)
        element = self.context.unpack_value(self.builder, signature.return_type, address)
        return self.context.cast(self.builder, element, signature.return_type, kind)

    def lower_setitem(self, array: ir.Var, index: ir.Var, value: ir.Var, signature: Any) -> Any:
        if (address := self._element(array, index)) is None:
            return super().lower_setitem(array, index, value, signature)
        element = self.typeof(array.name).dtype
        return self.context.pack_value(self.builder, element, self._cast_var(value, element), address)

    def _element(self, array: ir.Var, index: ir.Var) -> Any:
        """The address of one element of a contiguous array, or None for any other kind of indexing."""
        kind, index_kind = self.typeof(array.name), self.typeof(index.name)
        kinds = list(index_kind) if isinstance(index_kind, types.BaseTuple) else [index_kind]
        is_contiguous = type(kind) is types.Array and kind.layout == "C" and kind.aligned
        if not (is_contiguous and [isinstance(each, types.Integer) for each in kinds] == [True] * kind.ndim):
            return None
        builder, fields = self.builder, self.context.data_model_manager[kind]
        whole, indices = self.loadvar(array.name), self.loadvar(index.name)
        indices = (
            cgutils.unpack_tuple(builder, indices) if isinstance(index_kind, types.BaseTuple) else [indices]
        )
        offset = None
        for axis, (place, own) in enumerate(zip(indices, kinds, strict=True)):
            place = self.context.cast(builder, place, own, types.intp)
            size = builder.extract_value(whole, [fields.get_field_position("shape"), axis])
            if own.signed:
                place = builder.select(
                    builder.icmp_signed("<", place, place.type(0)), builder.add(place, size), place
                )
            if self.context.enable_boundscheck:
                with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", place, size)):
                    self.context.call_conv.return_user_exc(builder, IndexError, ("index is out of bounds",))
            offset = place if offset is None else builder.add(builder.mul(offset, size), place)
        return builder.gep(fields.get(builder, whole, "data"), [offset])


@register_pass(mutates_CFG=True, analysis_only=False)
class _LeanLoweringPass(typed_passes.NativeLowering):
    _name = "pgfs_lean_lowering"
    lowering_class = _LeanLowering


class _EntryLibrary(JITCodeLibrary):
    """Optimised in one round. Numba's earlier rounds are there to remove reference counting."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        manager = self._codegen._module_pass_manager()
        passes, *builder = manager if isinstance(manager, tuple) else [manager]  # alone before Numba 0.62
        passes.run(self._final_module, *builder)


class _CalleeLibrary(_EntryLibrary):
    """Code that only gets linked."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.callees: dict[_CalleeLibrary, None] = {}
        """All that it calls, each after its first caller, for the kernel to link."""

    def add_linking_library(self, library: JITCodeLibrary) -> None:
        if isinstance(library, _CalleeLibrary):
            self.callees[library] = None
        else:
            super().add_linking_library(library)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _as_passed(kind: types.Type) -> types.Type:
    """One type for all constants and signed integers, so that a callee is translated once."""
    is_signed = isinstance(kind, types.Integer) and kind.signed
    return types.int64 if is_signed else _by_address(types.unliteral(kind))


def _by_address(kind: types.Type) -> types.Type:
    is_marked = isinstance(kind, types.BaseNamedTuple) and kind.instance_class in BY_REFERENCE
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
