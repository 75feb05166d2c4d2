"""Reading Python configs: inheritance, `mmda::` paths, overrides and phases."""

import ast
import copy
import difflib
import importlib
import math
import pprint
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from mmengine.config import ConfigDict

from mmda.errors import MmdaError, check_name, suggest

Options = dict[str, Any]

_PACKAGE = Path(__file__).parent
# A wheel carries the configs inside the package; a checkout has them beside it.
CONFIGS = _PACKAGE / 'configs' if (_PACKAGE / 'configs').is_dir() else _PACKAGE.parent / 'configs'

PHASE_KEYS = ('model', 'data', 'train_cfg', 'optim_wrapper', 'param_scheduler')
KEYS = (
    *PHASE_KEYS,
    *('task', 'phases', 'selection', 'default_hooks', 'custom_hooks', 'custom_imports', 'cache'),
    *('visualizer', 'randomness', 'precision', 'compile', 'load_from', 'work_dir'),
    *('cuda_graphs', 'published', 'faster_recipe'),
)
_NAMED_PARTS = ('necks', 'losses', 'augment', 'target_augment', 'validators', 'default_hooks')
_DELETE = '_delete_'


def load_config(path: str | Path, overrides: Mapping[str, Any] | None = None) -> Options:
    """Read a config with its bases, apply dotted `overrides` and import its `custom_imports`."""
    cfg = _read(_locate(str(path), Path.cwd()))
    for key, value in (overrides or {}).items():
        cfg = override(cfg, key, _plain(value))
    for key in cfg.keys() - KEYS:
        # Other names are the file's own variables, unless they look like a slip.
        if difflib.get_close_matches(key, KEYS, cutoff=0.8):
            check_name('config key', key, KEYS)
    cfg = {key: value for key, value in cfg.items() if key in KEYS}
    if custom := cfg.get('custom_imports'):
        import_modules(custom.get('imports', ()), custom.get('folders', ()))
    return cfg


def dump_config(cfg: Options) -> str:
    """Return the text of a config that stands alone, and trains into a new folder."""
    return ''.join(
        f'{key} = {pprint.pformat(value, width=100, sort_dicts=False)}\n'
        for key, value in cfg.items()
        if key != 'work_dir'
    )


def override(cfg: Options, dotted_key: str, value: Any) -> Options:
    """Return `cfg` with one value, such as `model.losses.entropy.weight`, replaced."""
    keys = dotted_key.split('.')
    check_name('config key', keys[0], KEYS)
    for key in reversed(keys):
        value = {key: value}
    return merge(cfg, value)


def merge(base: Options, child: Options, path: tuple[str, ...] = (), check: bool = True) -> Options:
    """Lay `child` over `base`. A dict with a new `type` or `_delete_=True` replaces the old one."""
    merged = copy.deepcopy(base)
    in_overlay = path[:1] == ('phases',) and len(path) > 1
    for key, value in child.items():
        if check and path and key not in base and not in_overlay:
            _check_new_entry(path, key, value, base)
        old = merged.get(key)
        if not isinstance(value, dict):
            merged[key] = copy.deepcopy(value)
        elif in_overlay and (value.get(_DELETE) or not isinstance(old, dict)):
            merged[key] = copy.deepcopy(value)  # `_delete_` acts when the phase is laid on
        else:
            keep = isinstance(old, dict) and not value.get(_DELETE)
            keep = keep and value.get('type', old.get('type')) == old.get('type')  # type: ignore[union-attr]
            value = {name: item for name, item in value.items() if name != _DELETE}
            merged[key] = merge(merged[key] if keep else {}, value, (*path, key), check and keep)
    return merged


def _check_new_entry(path: tuple[str, ...], key: str, value: Any, base: Options) -> None:
    """Refuse to drop or adjust an entry that the base does not have."""
    adjusts = path[-1] in _NAMED_PARTS and not (isinstance(value, dict) and 'type' in value)
    if adjusts or (path == ('phases',) and value is None):
        raise MmdaError(f"{'.'.join(path)} has no entry '{key}'. {suggest(key, base)}")


def entries(named: Mapping[str, Any] | None) -> Options:
    """Return the entries of a named dict that no config has dropped with None."""
    return {name: value for name, value in (named or {}).items() if value is not None}


def phase_configs(cfg: Options) -> dict[str, Options]:
    """Return the whole config of each phase, in order. No `phases` means one, named 'train'."""
    overlays = entries(cfg.get('phases')) or {'train': {}}
    for name, overlay in overlays.items():
        for key in overlay:
            check_name(f'key in phases.{name}:', key, PHASE_KEYS)
    return {name: merge(cfg, overlay) for name, overlay in overlays.items()}


def with_max_iters(cfg: Options, max_iters: int) -> Options:
    """Give every phase `max_iters` steps, and scale its evaluations and schedule to match."""
    for name, phase in phase_configs(cfg).items():
        old = phase['train_cfg']
        ratio = max_iters / max(old['max_iters'], 1)
        change: Options = dict(train_cfg=dict(max_iters=max_iters))
        if old.get('min_epochs'):
            change['train_cfg']['min_epochs'] = None
        if old.get('val_interval'):
            # Evaluating costs a pass over the target, so a short run does not do it more often.
            change['train_cfg']['val_interval'] = round(old['val_interval'] * max(ratio, 1))
        if phase.get('param_scheduler'):
            change['param_scheduler'] = _scale_steps(phase['param_scheduler'], ratio)
        cfg = merge(cfg, dict(phases={name: change}) if entries(cfg.get('phases')) else change)
    return cfg


def _scale_steps(schedule: Any, ratio: float) -> Any:
    if isinstance(schedule, list):
        return [_scale_steps(part, ratio) for part in schedule]
    scaled = dict(schedule)
    for key in scaled.keys() & {'begin', 'end', 'T_max', 'step_size'}:
        scaled[key] = max(round(scaled[key] * ratio), min(scaled[key], 1))
    if 'milestones' in scaled:
        scaled['milestones'] = [round(step * ratio) for step in scaled['milestones']]
    return scaled


def import_modules(names: Iterable[str], folders: Iterable[str] = ()) -> None:
    """Import the modules that register a user's components, also from the current folder."""
    for name in [names] if isinstance(names, str) else names:
        sys.path.extend(folder for folder in (*folders, str(Path.cwd())) if folder not in sys.path)
        importlib.invalidate_caches()
        try:
            importlib.import_module(name)
        except ImportError as error:
            raise MmdaError(
                f"Cannot import '{name}': {error}. Put {name}.py beside the config, in the "
                'current folder or on PYTHONPATH.'
            ) from error


def _locate(name: str, folder: Path) -> Path:
    if name.startswith('mmda::'):
        folder, name = CONFIGS, name.removeprefix('mmda::')
    path = folder / Path(name).expanduser()
    if not path.is_file():
        nearby = (file.name for file in path.parent.glob('*.py'))
        hint = suggest(path.name, nearby) if path.parent.is_dir() else 'See `mmda list configs`.'
        raise MmdaError(f'There is no config {path}. {hint}')
    return path.resolve()


def _read(path: Path, children: tuple[Path, ...] = ()) -> Options:
    if path in children:
        raise MmdaError(f'{path} inherits from itself.')
    try:
        # OpenMMLab's {{_base_.x}} means the same as _base_.x.
        text = re.sub(r'\{\{\s*(_base_\.[\w.]+)\s*\}\}', r'\1', path.read_text('utf-8-sig'))
        module = ast.parse(text, path)
        inherited: Options = {}
        for name in _pop_bases(module):
            base = _read(_locate(name, path.parent), (*children, path))
            inherited = merge(inherited, base, check=False)
        scope: Options = dict(_base_=ConfigDict(inherited), inf=math.inf, nan=math.nan)
        exec(compile(module, path, 'exec'), scope)
    except MmdaError:
        raise
    except Exception as error:
        raise MmdaError(f'Cannot read the config {path}: {error!r}') from error
    own = {key: _plain(value) for key, value in scope.items() if not key.startswith('_')}
    own = {key: value for key, value in own.items() if isinstance(value, _PLAIN_TYPES)}
    if own.get('custom_imports'):
        known = [*inherited.get('custom_imports', {}).get('folders', ()), str(path.parent)]
        own['custom_imports']['folders'] = [*known, *own['custom_imports'].get('folders', ())]
    return merge(_plain(scope['_base_']), own)


def _pop_bases(module: ast.Module) -> list[str]:
    for statement in module.body:
        if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == '_base_':
            module.body.remove(statement)
            bases = ast.literal_eval(statement.value)
            return [bases] if isinstance(bases, str) else list(bases)
    return []


_PLAIN_TYPES = (dict, list, str, int, float, type(None))


def _plain(value: Any) -> Any:
    """Convert to the types that survive JSON, a checkpoint and a dumped config unchanged."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, Path) else value
