"""What this machine can do, and the settings that follow from it."""

import ctypes
import math
import os
import platform
import re
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache

import torch

from mmda.errors import MmdaError, check_name

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4
# Compiling takes over a minute, which the quicker steps repay after this many operations in
# forward passes: those of ResNet-50 on 10,000 and 500,000 images.
_WORK_THAT_REPAYS_COMPILING = {'cpu': 8e13, 'cuda': 4e15}
_DEVICE = 'MMDA_DEVICE'


def device() -> torch.device:
    """Return the device that `$MMDA_DEVICE` names, else a GPU that works, else the CPU."""
    name = os.environ.get(_DEVICE) or 'auto'
    if not re.fullmatch(r'auto|cpu|mps|cuda(:\d+)?', name):
        raise MmdaError(f"Unknown device '{name}'. Choose auto, cpu, cuda, cuda:N or mps.")
    if name == 'auto':
        name = next(kind for kind in ('cuda', 'mps', 'cpu') if not _fault(kind))
    elif fault := _fault(name):
        raise MmdaError(f"Cannot use the device '{name}': {fault}. Try --device cpu.")
    return torch.device(f'cuda:{torch.cuda.current_device()}' if name == 'cuda' else name)


@cache
def _fault(name: str) -> str | None:
    """Say why a device cannot be used, if it cannot."""
    asked = torch.device(name)
    kind = torch.get_device_module(asked.type)
    if not kind.is_available() or (asked.index or 0) >= kind.device_count():
        return 'torch finds none'
    if asked.type == 'cuda':
        built_for = re.findall(r'sm_(\d+)(\d)', ' '.join(torch.cuda.get_arch_list()))
        oldest = min(((int(major), int(minor)) for major, minor in built_for), default=(0, 0))
        if torch.cuda.get_device_capability(asked) < oldest:
            fault = f'the card is too old for torch {torch.__version__}'
            warnings.warn(f'The GPU is not used: {fault}.', stacklevel=1)
            return fault
    return None


@contextmanager
def using(name: str | None) -> Iterator[None]:
    """Make `name`, if given, the device of this process and of those that it starts."""
    before = os.environ.get(_DEVICE, '')
    os.environ[_DEVICE] = str(name or before)
    try:
        numbered = ':' in os.environ[_DEVICE]
        with torch.cuda.device(device()) if numbered else nullcontext():
            yield
    finally:
        os.environ[_DEVICE] = before


def compute_dtype(precision: str = 'auto') -> torch.dtype:
    """Return the backbone's arithmetic.

    'auto' is the fastest that the hardware does natively, and 'mixed' its better 16-bit one.
    """
    check_name('precision', precision, ('auto', 'mixed', 'float32', 'bfloat16', 'float16'))
    if precision not in ('auto', 'mixed'):
        return getattr(torch, precision)
    if device().type == 'cuda':
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    allowed = torch.backends.cpu.get_cpu_capability() == 'AVX512'  # a user may limit it
    native = device().type == 'cpu' and allowed and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native or precision == 'mixed' else torch.float32


@contextmanager
def exactly(float32: bool, deterministic: bool = False) -> Iterator[None]:
    """Keep a GPU from rounding float32 to TF32, or from kernels whose results vary, or both."""
    cudnn = torch.backends.cudnn
    before = cudnn.allow_tf32, cudnn.benchmark, torch.are_deterministic_algorithms_enabled()
    cudnn.allow_tf32 &= not float32
    if deterministic:
        os.environ.setdefault('CUBLAS_WORKSPACE_CONFIG', ':4096:8')
        cudnn.benchmark = False
        torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        cudnn.allow_tf32, cudnn.benchmark = before[:2]
        if deterministic:
            torch.use_deterministic_algorithms(before[2])


def compiling_pays(dtype: torch.dtype, operations: float) -> bool:
    """Say whether `torch.compile` repays its cost over forward passes of so many operations."""
    # Float32 convolutions leave too little for the compiler to fuse.
    enough = operations >= _WORK_THAT_REPAYS_COMPILING.get(device().type, math.inf)
    return enough and dtype != torch.float32 and has_compiler()


def has_compiler() -> bool:
    """Say whether the C++ compiler that `torch.compile` calls is installed."""
    return platform.system() == 'Linux' and shutil.which(os.environ.get('CXX', 'g++')) is not None


def loader_workers() -> int:
    """Return how many processes should decode images: on a small CPU they only steal cores."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, 'sched_getaffinity') else os.cpu_count()
    share = (cores or 1) // int(os.environ.get('LOCAL_WORLD_SIZE', 1))
    return min(share - 1, 12) if device().type != 'cpu' else min(share // 6, 8)


def inference_rows(pixels: int) -> int:
    """Return the batch size for a pass without gradients over images of this side length."""
    # On a CPU, activations that stay in the last-level cache beat larger batches.
    rows = 128 if device().type == 'cuda' else 32 // compute_dtype().itemsize
    return min(max(rows * 224**2 // pixels**2, 2), 256)


def keep_freed_memory() -> None:
    """Stop glibc from returning large blocks: faulting them back in is half of a CPU step.

    This holds for the whole process, so commands and training call it and `import mmda` does not.
    """
    _set_allocator({_M_MMAP_MAX: 0, _M_TRIM_THRESHOLD: -1})


@contextmanager
def returning_huge_blocks() -> Iterator[None]:
    """Pause `keep_freed_memory` for blocks over 32 MiB, whose holes can treble the memory."""
    _set_allocator({_M_MMAP_MAX: 2**16, _M_MMAP_THRESHOLD: 2**25})
    try:
        yield
    finally:
        keep_freed_memory()


def _set_allocator(settings: dict[int, int]) -> None:
    if platform.libc_ver()[0] == 'glibc':
        for setting, value in settings.items():
            ctypes.CDLL('libc.so.6').mallopt(setting, value)


def describe() -> str:
    """Name the processor that does the arithmetic."""
    if device().type != 'cpu':
        return torch.cuda.get_device_name() if device().type == 'cuda' else 'Apple GPU'
    capability = torch.backends.cpu.get_cpu_capability()
    return f'{platform.machine()} CPU ({capability}), {torch.get_num_threads()} threads'
