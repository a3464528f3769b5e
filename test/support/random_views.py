"""The steps of a random program that use the shape and window ops."""

import math
from collections.abc import Sequence

import numpy as np

from random_builder import FLOATS, INTEGERS, MOST_PRODUCTS, RandomBuilder, require
from rf_text import Dim, Tensor, bound, joined, listed, union, without


def ancestors(dims: Sequence[Dim]) -> list[Dim]:
    return union(dims, *(ancestors(dim.per) for dim in dims))


class ViewSteps(RandomBuilder):
    def along_into(self, along: Sequence[Dim], into: Sequence[Dim]) -> str:
        return f"along {listed(along)} into {bound(into)}"

    def replaced(self, x: Tensor, along: Sequence[Dim], into: Sequence[Dim]) -> list[Dim]:
        dims = [*without(x.dims, along), *into]
        require(len(union(dims)) == len(dims))
        self.check_size(dims)
        return dims

    def resized(self, dim: Dim, by: int) -> Dim:
        """Mostly `dim + by`, but any dim will do."""
        if self.chance(0.15):
            return self.random.choice(list(self.extents))
        return self.derive("add" if by > 0 else "sub", dim, abs(by)) if by else dim

    def offset(self, value: int, kept: Sequence[Dim]) -> Tensor:
        if self.chance(0.25):
            return self.pick(INTEGERS, within=kept)
        return self.constant(value, self.random.choice(["i32", "i64"]))

    def perhaps_masked(self, x: Tensor, along: Sequence[Dim], fill: float = 0) -> Tensor:
        return self.masked(x, along, fill) if self.chance(0.4) else x

    def add_reshape(self) -> None:
        x = self.pick()
        along = self.some(x.dims, int(self.chance(0.95)), 3)
        if len(along) == 1:
            size = along[0].size
            sizes = [n for n in range(1, 9) if size is None or size % n == 0]
            inner = self.static_dim("inner", self.random.choice(sizes))
            outer = self.derive(self.random.choice(["floordiv", "ceildiv"]), along[0], inner.size)
            into = self.shuffled([outer, inner])
        elif not along:
            into = [self.static_dim("one", 1)]
        elif self.chance(0.2):
            into = along[::-1]
        else:
            into = along[:1]
            for dim in along[1:]:
                into = [self.derive("mul", into[0], dim)]
        x = self.perhaps_masked(x, along)
        text = f"reshape {x} {self.along_into(along, into)}{self.flag('unmasked', 0.5)}"
        self.op(text, [x], self.replaced(x, along, into), x.dtype)

    def add_slice(self) -> None:
        x = self.pick()
        along, operands = self.some(x.dims, 1, 1), [x]
        start, step = self.random.choice([0, 0, 1, 2]), self.random.choice([1, 1, 1, 2, 3, -1, 0])
        into = self.resized(along[0], -start)
        into = [self.derive("ceildiv", into, step) if step > 1 else into]
        text = f"slice {x} {self.along_into(along, into)}"
        if step < 0 and along[0].size is None and not without(along[0].per, x.dims):
            sides = [self.record(self.function.size(along[0]), []), self.constant(1, "i32")]
            operands.append(self.elementwise("combine sub", sides, "i32"))
        elif start or self.chance(0.3):
            operands.append(self.offset(start, without(x.dims, along)))
        text += "".join(f" start {first}" for first in operands[1:])
        text += f" step {step}{self.flag('unmasked', 0.5)}"
        self.op(text, operands, self.replaced(x, along, into), x.dtype)

    def fill(self, x: Tensor, kept: Sequence[Dim]) -> list[Tensor]:
        if self.chance(0.4):
            return []
        return [
            self.constant(1, x.dtype) if self.chance(0.5) else self.pick([x.dtype], within=kept)
        ]

    def add_pad(self) -> None:
        x = self.pick()
        along = self.some(x.dims, 1, self.random.choice([1, 1, 2]))
        mode = self.random.choice(["constant"] * 3 + ["replicate", "reflect", "circular"])
        require(mode == "constant" or not any(set(dim.per) & set(along) for dim in along))
        amounts = [self.random.randint(-1, 3) for _ in along]
        into = [
            self.resized(dim, left + self.random.choice([0, 0, 1, 2]))
            for dim, left in zip(along, amounts, strict=True)
        ]
        dims, kept = self.replaced(x, along, into), without(x.dims, along)
        left = [self.offset(amount, kept) for amount in amounts]
        fill = self.fill(x, kept) if mode == "constant" else []
        x = self.perhaps_masked(x, along, self.random.choice([0, 1]))
        result = Tensor(self.function.fresh("v"), tuple(self.shuffled(dims)), x.dtype)
        self.function.lines.append(
            f"{result} = rf.pad {mode} {x} {self.along_into(along, into)} left {joined(left)}"
            + "".join(f" fill {value}" for value in fill)
            + f"{self.flag('unmasked', 0.4)} : {joined(t.type for t in [x, *left])}"
            + "".join(f" fill {value.type}" for value in fill)
            + f" -> {result.type}"
        )
        self.record(result, [x, *left, *fill])

    def add_concat(self) -> None:
        first = self.pick()
        sources = [first, *(self.pick([first.dtype]) for _ in range(self.random.randint(0, 2)))]
        along = [self.some(source.dims, 1, 1)[0] for source in sources]
        into = along[0]
        for dim in along[1:]:
            into = self.derive("add", into, dim)
        kept = union(*(without(x.dims, [dim]) for x, dim in zip(sources, along, strict=True)))
        require(into not in kept)
        text = f"concat {joined(sources)} {self.along_into(along, [into])}"
        self.op(text + self.flag("unmasked", 0.4), sources, [*kept, into], first.dtype)

    def add_stack(self) -> None:
        first = self.pick()
        sources = [first, *(self.pick([first.dtype]) for _ in range(self.random.randint(0, 2)))]
        dim = self.static_dim("stack", len(sources))
        dims = union([dim], *(source.dims for source in sources))
        self.op(f"stack {joined(sources)} into {listed([dim])}", sources, dims, first.dtype)

    def slide(self, along: Sequence[Dim], sizes: Sequence[int]) -> tuple[list[Dim], str]:
        """The dims of the windows as RETURNN derives them, and the text that describes them."""
        strides = [self.random.choice([1, 1, 2, 3]) for _ in along]
        dilations = [self.random.choice([1, 1, 1, 2]) for _ in along]
        padding = [self.random.choice([0, 0, size // 2]) for size in sizes]
        is_same, into = self.chance(0.25), []
        for dim, size, stride, dilation, left in zip(
            along, sizes, strides, dilations, padding, strict=True
        ):
            starts = dim if is_same else self.resized(dim, 2 * left - (size - 1) * dilation)
            into.append(self.derive("ceildiv", starts, stride) if stride > 1 else starts)
        text = f"strides {strides} dilations {dilations} "
        return into, text + ("same" if is_same else f"padding {padding}")

    def tap_dims(self, along: Sequence[Dim]) -> list[Dim]:
        return [self.static_dim("taps", self.random.choice([1, 2, 3, 3, 4, 5])) for _ in along]

    def add_window(self) -> None:
        x = self.pick()
        along = self.some(x.dims, 1, self.random.choice([1, 1, 2]))
        taps = self.tap_dims(along)
        into, sliding = self.slide(along, [dim.size for dim in taps])
        if self.chance(0.1):
            taps[0] = self.random.choice(list(self.extents))
        dims = self.replaced(x, along, [*into, *taps])
        x, fill = self.perhaps_masked(x, along), self.fill(x, without(x.dims, along))
        text = f"window {x} {self.along_into(along, into)} taps {bound(taps)} {sliding}"
        text += "".join(f" fill {value}" for value in fill) + self.flag("unmasked", 0.5)
        self.op(text, [x, *fill], dims, x.dtype)

    def add_pool(self) -> None:
        x = self.pick(FLOATS + INTEGERS)
        mode = self.random.choice(["max", "avg"]) if x.dtype in FLOATS else "max"
        along = self.some(x.dims, 1, 2)
        sizes = [self.random.randint(1, 4) for _ in along]
        into, sliding = self.slide(along, sizes)
        x = self.perhaps_masked(x, along, -math.inf if mode == "max" and x.dtype in FLOATS else 0)
        text = f"pool {mode} {x} {self.along_into(along, into)} sizes {sizes} {sliding}"
        dims = self.replaced(x, along, into)
        self.op(text + self.flag("unmasked", 0.5), [x], dims, x.dtype, rounds=mode == "avg")

    def spread(self, along: Sequence[Dim], sizes: Sequence[int]) -> tuple[list[Dim], str]:
        """As `slide`, for a transposed convolution."""
        strides = [self.random.randint(1, 3) for _ in along]
        padding = [self.random.choice([0, 0, 1]) for _ in along]
        into = [
            self.resized(self.derive("mul", dim, stride), size - stride - 2 * left)
            for dim, size, stride, left in zip(along, sizes, strides, padding, strict=True)
        ]
        return into, f"strides {strides} dilations {[1] * len(along)} padding {padding}"

    def add_conv(self) -> None:
        if self.chance(0.5):
            channels = self.static_dim("channels", self.random.choice([1, 2, 4, 6, 16, 20, 66]))
            dims = [self.batch, self.time, *self.some(self.lengths, 0, 1), channels]
            x = self.input(dims, self.random.choice(["f32"] * 5 + FLOATS))
        else:
            x = self.bounded(self.pick(FLOATS, exact=True))
            (channels,) = self.some([dim for dim in x.dims if dim.size], 1, 1)
        along = self.some(without(x.dims, [channels]), 1, self.random.choice([1, 2, 2, 3]))
        if self.time in x.dims and self.time not in along and self.chance(0.7):
            along[0] = self.time
        divisors = [n for n in range(1, channels.size + 1) if channels.size % n == 0]
        groups = self.random.choice([1, 1, channels.size, self.random.choice(divisors)])
        outputs = groups * self.random.choice([1, 1, 2, 3] + [17, 65] * (groups < 3))
        is_square = outputs == channels.size and channels in self.lengths and self.chance(0.6)
        output = channels if is_square else self.static_dim("outputs", outputs)
        summed = channels
        if groups > 1 or is_square or channels not in self.lengths or self.chance(0.2):
            summed = self.static_dim("inputs", channels.size // groups)
        taps, transposed = self.tap_dims(along), self.flag("transposed", 0.25)
        into, sliding = (self.spread if transposed else self.slide)(along, [t.size for t in taps])
        others = [*without(x.dims, [channels]), *into]
        require(not {channels, summed, output, *taps} & set(ancestors(others)))
        dims = self.replaced(x, [*along, channels], [*into, output])
        require(self.count([*dims, summed, *taps]) <= MOST_PRODUCTS // 4)
        weights = self.input([output, summed, *taps], x.dtype, is_weight=self.chance(0.8))
        # Whether the zeros past the end are multiplied is open for a transposed convolution.
        require(not transposed or np.isfinite((self.inputs | self.weights)[weights.name]).all())
        x = self.perhaps_masked(x, along)
        text = (
            f"conv{transposed} {x}, {weights} {self.along_into(along, into)} taps {listed(taps)} "
            f"channels {listed([channels, summed])} {sliding}{self.flag('unmasked', 0.5)}"
        )
        self.op(text, [x, weights], dims, x.dtype, rounds="f16" in x.dtype)

    def add_stft(self) -> None:
        x = self.pick(FLOATS, exact=True)
        # An infinity times a cosine that should be 0 has no definite result.
        limits = [self.constant(limit, x.dtype) for limit in (-3, 3)]
        x, along = self.elementwise("clip", [x, *limits], x.dtype), self.some(x.dims, 1, 1)
        frame, step = self.random.choice([1, 2, 3, 4, 8, 18]), self.random.randint(1, 3)
        window = self.random.randint(1, frame)
        into = [self.derive("ceildiv", self.resized(along[0], 1 - window), step)]
        bins = self.static_dim("bins", frame // 2 + 1)
        dims = tuple(self.shuffled(self.replaced(x, along, [*into, bins])))
        x = self.perhaps_masked(x, along)
        results = [Tensor(self.function.fresh("v"), dims, x.dtype) for _ in range(2)]
        self.function.lines.append(
            f"{joined(results)} = rf.stft {x} {self.along_into(along, into)} bins {listed([bins])} "
            f"step {step} fft_length {frame} window_length {window} "
            f"window_offset {self.random.choice([0, (frame - window) // 2])}"
            f"{self.flag('unmasked', 0.5)} : {x.type} -> {results[0].type}"
        )
        for result in results:
            self.record(result, [x], rounds=True)
