"""Derives from the text of a function the programs that `finite_differences` runs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rf_text import joined
from targets import call

VALUE = re.compile(r"%\w+")
TYPE = r"!rf\.\w+<[^>]*>"
ARGUMENT = re.compile(rf"(%\w+): ({TYPE})(?: {{(.*?)}})?")
STATEMENT = re.compile(r"^    \S.*(?:\n(?:     |    [}^]).*)*", re.M)
FLOAT = r"(?:bf16|f16|f32|f64)\b"
INFINITIES = {"f32": ["0x7F800000", "0xFF800000"], "f64": [f"0x{d}FF{'0' * 13}" for d in "7F"]}


@dataclass(frozen=True)
class Value:
    """A tensor or a dim, with its key among the inputs or the results."""

    name: str
    type: str
    key: str
    is_weight: bool = False

    @property
    def dims(self) -> list[str]:
        return re.findall(r"#[\w$.-]+", self.type.partition("]")[0])

    @property
    def dtype(self) -> str:
        return match[1] if (match := re.search(r"\], (\w+)", self.type)) else ""

    @property
    def is_float(self) -> bool:
        return "f" in self.dtype

    def like(self, name: str, dtype: str = "", dims: Sequence[str] | None = None) -> "Value":
        listed = joined(self.dims if dims is None else dims)
        return Value(f"%{name}", f"!rf.tensor<[{listed}], {dtype or self.dtype}>", name)


def with_floats(text: str, dtype: str) -> str:
    """The same program with all floats as `f32`, or all as `f64`."""
    infinities = INFINITIES[dtype]

    def infinity(match: re.Match) -> str:
        return f"{infinities[match[1] == 'F']} : {dtype}"

    text = re.sub(rf"0x([7F])(?:C0|F8|FF)0+ : {FLOAT}", infinity, text)
    return re.sub(rf"(?:\b|(?<=\dx)){FLOAT}", dtype, text)


class Forward:
    """A function, taken apart as rf-opt prints it."""

    def __init__(self, path: Path) -> None:
        self.declarations, module = call("rf-opt", path).split("module {\n")
        header, body = module.split("\n", 1)
        self.parameters = re.search(r"\((.*?)\) -> ", header)[1]
        self.arguments = []
        for name, type_, attributes in ARGUMENT.findall(self.parameters):
            key = match[1] if (match := re.search(r'rf.name = "(.*?)"', attributes)) else name[1:]
            self.arguments.append(Value(name, type_, key, "rf.weight" in attributes))
        self.sources = [x for x in self.arguments if x.is_float]
        *self.statements, end = STATEMENT.findall(body)
        returned = zip(re.findall(r"%[\w#]+", end), re.findall(TYPE, end), strict=True)
        outputs = [Value(*pair, f"output{i}") for i, pair in enumerate(returned)]
        self.outputs = [y for y in outputs if y.is_float]

        self.definitions: dict[str, str] = {}
        self.computed_dims: dict[str, str] = {}
        for statement in self.statements:
            left, _, right = statement.split("\n")[0].partition(" = ")
            names = VALUE.findall(left) if right else []
            self.definitions |= dict.fromkeys(names, statement)
            for i, type_ in enumerate(re.findall(TYPE, right.partition(" -> ")[2])):
                if type_.startswith("!rf.dim") and not self.is_static(tag := type_[8:-1]):
                    self.computed_dims[tag] = f"{names[0]}#{i}" if ":" in left else names[i]

    def is_static(self, dim: str) -> bool:
        return bool(re.search(rf'^{re.escape(dim)} = #rf.dim<".*?", -?\d', self.declarations, re.M))

    def definition(self, tensor: Value) -> str:
        return self.definitions.get(tensor.name.partition("#")[0], tensor.name).strip()

    def history(self, tensors: Sequence[Value]) -> str:
        """The tensors and all statements that lead to them."""
        names = [tensor.name.partition("#")[0] for tensor in tensors]
        for name in names:
            names += set(VALUE.findall(self.definitions.get(name, ""))) - set(names)
        return "\n".join([*(x.type for x in tensors), *(self.definitions.get(n, n) for n in names)])

    def sources_of(self, outputs: Sequence[Value]) -> list[Value]:
        used = set(VALUE.findall(self.history(outputs)))
        return [x for x in self.sources if x.name in used]

    def extended(
        self,
        dims: Sequence[str],
        arguments: Sequence[Value],
        lines: list[str],
        results: list[Value],
    ) -> str:
        def named(value: Value) -> str:
            return f'{value.type} {{rf.name = "{value.key}"}}'

        parameters = [self.parameters, *(f"{x.name}: {named(x)}" for x in arguments)]
        return "\n".join(
            [
                self.declarations,
                *(f'{dim} = #rf.dim<"{dim[1:]}">' for dim in dims),
                f"func.func @main({joined(parameters)}) -> ({joined(map(named, results))}) {{",
                *self.statements,
                *lines,
                f"return {joined(y.name for y in results)} : {joined(y.type for y in results)}",
                "}\n",
            ]
        )

    def with_masks(self) -> str:
        """Gives the outputs, and as `valid_KEY` where they and the sources are valid."""
        lines, masks, flag = ["%yes = rf.constant true"], [], "!rf.tensor<[], i1>"
        for i, x in enumerate([*self.sources, *self.outputs]):
            mask = x.like(f"valid{i}", "i1")
            types = f"{flag}, {flag}, {x.type} -> {mask.type}"
            lines.append(f"{mask.name} = rf.where %yes, %yes, {x.name} : {types}")
            masks.append(Value(mask.name, mask.type, f"valid_{x.key}"))
        return self.extended([], [], lines, [*self.outputs, *masks])

    def with_gradients(self, groups: Sequence[Sequence[Value]], results: Sequence[Value]) -> str:
        """Takes `seed_KEY` for each output, and gives `gradientN_KEY` for each source of group N.

        No argument can have a dim that the function computes, so a seed has a dense one instead.
        The function pauses with the outputs in `results`, as under `jit`, and gets ones.
        """
        outputs = [y for group in groups for y in group]
        used = [dim for dim in self.computed_dims if any(dim in y.dims for y in outputs)]
        dense = {dim: f"#dense{i}" for i, dim in enumerate(used)}
        arguments = [Value(f"%{d[1:]}", f"!rf.dim<{d}>", d[1:]) for d in dense.values()]
        positions = {d: Value(f"%at{i}", f"!rf.tensor<[{d}], i32>", "") for i, d in enumerate(used)}
        lines = [
            f"{x.name} = rf.iota {self.computed_dims[d]} : {x.type}" for d, x in positions.items()
        ]
        seeds = {}
        for y in outputs:
            seed = y.like(f"seed_{y.key}", dims=[dense.get(dim, dim) for dim in y.dims])
            arguments.append(seed)
            seeds[y] = seed.name
            if computed := [dim for dim in y.dims if dim in dense]:
                seeds[y], indices = f"%gathered_{y.key}", [positions[dim] for dim in computed]
                lines.append(
                    f"{seeds[y]} = rf.gather {seed.name} at {joined(x.name for x in indices)} "
                    f"along [{joined(dense[dim] for dim in computed)}] unchecked : "
                    f"{joined(x.type for x in [seed, *indices])} -> {y.type}"
                )
        for i, y in enumerate(results):
            types = f"{y.type}, {y.type} -> {y.type}"
            lines.append(f"%weighted{i} = rf.combine mul %answer#{i}, {seeds[y]} : {types}")
            seeds[y] = f"%weighted{i}"
        if results:
            count, types = len(results), joined(y.type for y in results)
            pause = f"rf.pause {joined(y.name for y in results)} answered {list(range(count))}"
            lines.insert(0, f"%answer:{count} = {pause} : {types} -> {types}")
        results = list(results)
        for number, group in enumerate(groups):
            sources = self.sources_of(group)
            names = [f"%gradient{number}_{x.name[1:]}" for x in sources]
            lines.append(
                f"{joined(names)} = rf.gradient {joined(y.name for y in group)} "
                f"seeds {joined(seeds[y] for y in group)} wrt {joined(x.name for x in sources)} : "
                f"{joined(y.type for y in group)} -> {joined(x.type for x in sources)}"
            )
            for name, x in zip(names, sources, strict=True):
                results.append(Value(name, x.type, f"gradient{number}_{x.key}"))
        return self.extended(list(dense.values()), arguments, lines, results)
