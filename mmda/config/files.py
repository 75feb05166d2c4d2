"""Reading and writing Python configs, with their bases and `mmda::` paths."""

import ast
import difflib
import importlib
import math
import pprint
import re
import sys
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import mmengine
from mmengine.config import ConfigDict

from mmda.backbone_swap import following
from mmda.config.merging import KEYS, Options, merge, override
from mmda.config.openmmlab import refuse_foreign_keys
from mmda.errors import MmdaError, check_name, suggest

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the configs inside the package; a checkout has them beside it.
CONFIGS = _PACKAGE / 'configs' if (_PACKAGE / 'configs').is_dir() else _PACKAGE.parent / 'configs'

_FOLDERS = 'import_folders'


class Config(mmengine.Config):
    """An mmengine `Config` that reads mmda's files, with their `mmda::` bases and merging rules.

    Example:
        >>> cfg = Config.fromfile('mmda::dann/office31.py')
        >>> cfg.data.batch_size = 16
    """

    @staticmethod
    def fromfile(filename: str | Path) -> Config:
        """Read a config with its bases, and import its `custom_imports`."""
        path = _locate(str(filename), Path.cwd())
        cfg = load_config(path)
        return Config(cfg, cfg_text=dump_config(cfg), filename=path)

    @property
    def pretty_text(self) -> str:
        """The text that `dump` writes."""
        return dump_config(_plain(self.to_dict()))


type ConfigLike = str | Path | mmengine.Config | Mapping[str, Any]


def load_config(config: ConfigLike, overrides: Mapping[str, Any] | None = None) -> Options:
    """Read a config with its bases, apply dotted `overrides` and import its `custom_imports`."""
    variables: set[str] = set()
    if isinstance(config, str | Path):
        cfg = _read(_locate(str(config), Path.cwd()), variables)
    else:
        cfg = _plain(config.to_dict() if isinstance(config, mmengine.Config) else config)
    for key, value in (overrides or {}).items():
        cfg = override(cfg, key, _plain(value))
    refuse_foreign_keys({key: cfg[key] for key in cfg if key in KEYS or key not in variables})
    for key in cfg.keys() - KEYS:
        # Other names are the file's own variables, unless they look like a slip.
        if difflib.get_close_matches(key, KEYS, cutoff=0.8):
            check_name('config key', key, KEYS)
    cfg = {key: value for key, value in cfg.items() if key in KEYS}
    if custom := cfg.get('custom_imports'):
        for key in custom:
            check_name(
                'key in custom_imports:', key, ('imports', 'folders', 'allow_failed_imports')
            )
        import_modules(
            custom.get('imports', ()),
            custom.get('folders', ()),
            custom.get('allow_failed_imports', False),
        )
    return cfg


def dump_config(cfg: Options) -> str:
    """Return the text of a config that stands alone, which mmengine's `Config` reads too."""
    cfg, text = _plain(cfg, _Float), ''
    if folders := (cfg.get('custom_imports') or {}).pop('folders', None):
        text = f'import sys\n\n{_FOLDERS} = {folders!r}\nsys.path.extend({_FOLDERS})\n'
    return text + ''.join(
        f'{key} = {pprint.pformat(value, width=100, sort_dicts=False)}\n'
        for key, value in cfg.items()
    )


def import_modules(
    names: Iterable[str], folders: Iterable[str] = (), may_fail: bool = False
) -> None:
    """Import the modules that register a user's components, also from the current folder."""
    for name in [names] if isinstance(names, str) else names:
        sys.path.extend(folder for folder in (*folders, str(Path.cwd())) if folder not in sys.path)
        importlib.invalidate_caches()
        try:
            importlib.import_module(name)
        except ImportError as error:
            if may_fail:
                warnings.warn(f"Cannot import '{name}': {error}", stacklevel=2)
                continue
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


def _read(path: Path, variables: set[str], children: tuple[Path, ...] = ()) -> Options:
    """Read a file over its bases, and add the names whose values they use to `variables`."""
    if path in children:
        raise MmdaError(f'{path} inherits from itself.')
    try:
        # OpenMMLab's {{_base_.x}} means the same as _base_.x.
        text = re.sub(r'\{\{\s*(_base_\.[\w.]+)\s*\}\}', r'\1', path.read_text('utf-8-sig'))
        module = ast.parse(text, path)
        variables |= _names_used(module)
        inherited: Options = {}
        files = [_locate(name, path.parent) for name in _pop_bases(module)]
        for base in (bases := [_read(file, variables, (*children, path)) for file in files]):
            inherited = merge(following(inherited, base), base, check=False)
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
        named = [*own['custom_imports'].get('folders', ()), *own.get(_FOLDERS, ())]
        own['custom_imports']['folders'] = list(dict.fromkeys([*known, *named]))
    cfg = merge(following(_plain(scope['_base_']), own), own)
    if 'published' in cfg:
        alike = (base.get('published') for base in bases if _recipe(base) == _recipe(cfg))
        cfg['published'] = own.get('published', next(alike, None))
    return cfg


def _recipe(cfg: Options) -> Options:
    """Return what published figures depend on: all but the choice of domains and folders."""
    free = ('published', 'work_dir', 'task')
    task = {
        k: v for k, v in (cfg.get('task') or {}).items() if k not in ('sources', 'target', 'root')
    }
    return dict({key: cfg.get(key) for key in KEYS if key not in free}, task=task)


def _names_used(module: ast.Module) -> set[str]:
    return {
        node.id if isinstance(node, ast.Name) else node.attr
        for node in ast.walk(module)
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load)
    }


def _pop_bases(module: ast.Module) -> list[str]:
    for statement in module.body:
        if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == '_base_':
            module.body.remove(statement)
            bases = ast.literal_eval(statement.value)
            return [bases] if isinstance(bases, str) else list(bases)
    return []


_PLAIN_TYPES = (dict, list, str, int, float, type(None))


class _Float(float):
    def __repr__(self) -> str:
        return super().__repr__() if math.isfinite(self) else f"float('{float(self)}')"


def _plain(value: Any, number: type[float] = float) -> Any:
    """Convert to the types that survive JSON, a checkpoint and a dumped config unchanged."""
    if isinstance(value, Mapping):
        return {key: _plain(item, number) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item, number) for item in value]
    if isinstance(value, float):
        return number(value)
    return str(value) if isinstance(value, Path) else value
