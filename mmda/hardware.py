"""What this machine can do, and the settings that follow from it."""

import ctypes
import os
import platform
import shutil

import torch

from mmda.errors import check_name

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
# Compiling ResNet-50 takes over a minute, which the quicker steps repay at these sizes.
_IMAGES_THAT_REPAY_COMPILING = {'cpu': 10_000, 'cuda': 500_000}


def device() -> torch.device:
    """Return this process's GPU if there is one, else the CPU."""
    if torch.cuda.is_available():
        return torch.device('cuda', torch.cuda.current_device())
    return torch.device('cpu')


def compute_dtype(precision: str = 'auto') -> torch.dtype:
    """Return the backbone's arithmetic; 'auto' is the fastest that the hardware does natively."""
    check_name('precision', precision, ('auto', 'float32', 'bfloat16', 'float16'))
    if precision != 'auto':
        return getattr(torch, precision)
    if torch.cuda.is_available():
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    allowed = torch.backends.cpu.get_cpu_capability() == 'AVX512'  # a user may limit it
    return torch.bfloat16 if allowed and torch.cpu._is_avx512_bf16_supported() else torch.float32


def compiling_pays(dtype: torch.dtype, images: int) -> bool:
    """Say whether `torch.compile` repays its cost over `images` full passes of a backbone."""
    # Float32 convolutions leave too little for the compiler to fuse.
    enough = images >= _IMAGES_THAT_REPAY_COMPILING[device().type]
    return enough and dtype != torch.float32 and has_compiler()


def has_compiler() -> bool:
    """Say whether the C++ compiler that `torch.compile` calls is installed."""
    return platform.system() == 'Linux' and shutil.which(os.environ.get('CXX', 'g++')) is not None


def loader_workers() -> int:
    """Return how many processes should decode images: on a small CPU they only steal cores."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, 'sched_getaffinity') else os.cpu_count()
    share = (cores or 1) // int(os.environ.get('LOCAL_WORLD_SIZE', 1))
    return min(share - 1, 12) if torch.cuda.is_available() else min(share // 6, 8)


def inference_rows(pixels: int) -> int:
    """Return the batch size for a pass without gradients over images of this side length."""
    # On a CPU, activations that stay in the last-level cache beat larger batches.
    rows = 128 if torch.cuda.is_available() else 32 // compute_dtype().itemsize
    return min(max(rows * 224**2 // pixels**2, 2), 256)


def keep_freed_memory() -> None:
    """Stop glibc from returning large blocks: faulting them back in is half of a CPU step.

    This holds for the whole process, so commands and training call it and `import mmda` does not.
    """
    if platform.libc_ver()[0] == 'glibc':
        libc = ctypes.CDLL('libc.so.6')
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)


def describe() -> str:
    """Name the processor that does the arithmetic."""
    if torch.cuda.is_available():
        return torch.cuda.get_device_name()
    capability = torch.backends.cpu.get_cpu_capability()
    return f'{platform.machine()} CPU ({capability}), {torch.get_num_threads()} threads'
