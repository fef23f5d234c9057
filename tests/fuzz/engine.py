"""The fuzzer changes an input, runs it, and keeps it if it took a step in `formats` that none took before."""

import signal
import sys
import time
import traceback
from dataclasses import dataclass, field
from inspect import CO_OPTIMIZED
from pathlib import Path
from random import Random
from types import CodeType

from tests.fuzz.mutate import Mutator
from tests.fuzz.seeds import FORMATS, READERS, seeds_of, words_of
from tests.fuzz.target import ROUTES, Input, check

# These are seconds of processor time, with tracing on, so that a busy machine finds nothing false.
SLOW_SECONDS = 5
_FOLDER = str(FORMATS)


class TooSlow(BaseException):
    """This is no Exception, as a reader would take that for a damaged file."""


@dataclass
class Run:
    executions: int = 0
    read: int = 0
    """This many inputs gave an update."""
    arcs: set = field(default_factory=set)
    seed_arcs: int = 0
    corpus: list = field(default_factory=list)
    findings: dict = field(default_factory=dict)
    """This holds the shortest input, and its traceback, for each kind of failure."""

    def execute(self, given):
        arcs = set()
        self.executions += 1
        try:
            self.read += bool(_traced(given, arcs).updates)
        except (Exception, TooSlow) as error:
            kind = _kind_of(error)
            if kind not in self.findings or len(given.data) < len(self.findings[kind][0].data):
                self.findings[kind] = given, traceback.format_exc()
            return
        if not arcs <= self.arcs:
            self.arcs |= arcs
            self.corpus.append(given)

    def lines(self, reader):
        """Count the lines of the reader's functions that were run, and all of their lines."""
        paths = (FORMATS / READERS[reader][1]).glob("*.py")
        every = {line for path in paths for line in _lines_of(compile(path.read_bytes(), str(path), "exec"))}
        return len(every & {(file, line) for file, _, line in self.arcs}), len(every)


def fuzz(reader, seed, seconds, executions=sys.maxsize):
    """One seed gives one sequence of inputs. The limits only say where it ends."""
    random, seeds, run = Random(f"{reader} {seed}"), seeds_of(reader), Run()
    mutator = Mutator(random, words_of(reader), seeds)
    for data in seeds:
        for route in ROUTES:
            run.execute(Input(data, route))
    run.seed_arcs, deadline = len(run.arcs), time.monotonic() + seconds
    starts = [Input(data, route) for data in seeds for route in ROUTES]
    while time.monotonic() < deadline and run.executions < executions:
        parent = random.choice(run.corpus if run.corpus and random.random() < 0.7 else starts)
        if random.random() < _chance(parent.data):
            route = parent.route if random.random() < 0.8 else random.choice(list(ROUTES))
            run.execute(Input(mutator.mutate(parent.data), route))
    return run


def _chance(data):
    """Costly inputs are tried less often. HDF5 starts a process each time."""
    return 0.02 if data.startswith(b"\x89HDF") else 2000 / max(len(data), 2000)


def _traced(given, arcs):
    def on_call(frame, *_):
        file, last = frame.f_code.co_filename, 0
        if not file.startswith(_FOLDER):
            return None

        def on_line(frame, *_):
            nonlocal last
            arcs.add((file, last, last := frame.f_lineno))
            return on_line

        return on_line

    handler, tracer = signal.signal(signal.SIGPROF, _stop), sys.gettrace()
    signal.setitimer(signal.ITIMER_PROF, SLOW_SECONDS)
    sys.settrace(on_call)
    try:
        return check(given)
    finally:
        sys.settrace(tracer)
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)


def _stop(*_):
    raise TooSlow


def _kind_of(error):
    if isinstance(error, AssertionError):
        return str(error).partition("\n")[0]
    frames = traceback.extract_tb(error.__traceback__)
    last = ([frame for frame in frames if frame.filename.startswith(str(FORMATS.parent))] or frames)[-1]
    return f"{type(error).__name__} at {Path(last.filename).name}:{last.lineno}"


def _lines_of(code):
    if code.co_flags & CO_OPTIMIZED:
        yield from ((code.co_filename, line) for *_, line in code.co_lines() if line and line != code.co_firstlineno)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _lines_of(inner)
