"""mmda's registries, each a child of mmengine's, and the checked way to build from them."""

import inspect
import warnings
from annotationlib import Format
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from mmengine import registry as root
from mmengine.registry import Registry

from mmda.errors import MmdaError, check_name, suggest


def _child(parent: Registry, location: str = 'mmda.registry') -> Registry:
    return Registry(parent.name, parent=parent, scope='mmda', locations=[location])


MODELS = _child(root.MODELS, 'mmda.models')
TRANSFORMS = _child(root.TRANSFORMS)
HOOKS = _child(root.HOOKS, 'mmda.engine')
PARAM_SCHEDULERS = _child(root.PARAM_SCHEDULERS, 'mmda.engine')
METRICS = _child(root.METRICS, 'mmda.evaluation')
VALIDATORS = Registry('validator', scope='mmda', locations=['mmda.evaluation'])

# mmengine warns when the current scope lacks a child of a root that it builds from.
DATASETS = _child(root.DATASETS)
DATA_SAMPLERS = _child(root.DATA_SAMPLERS)
EVALUATOR = _child(root.EVALUATOR)
LOG_PROCESSORS = _child(root.LOG_PROCESSORS)
LOOPS = _child(root.LOOPS)
MODEL_WRAPPERS = _child(root.MODEL_WRAPPERS)
OPTIMIZERS = _child(root.OPTIMIZERS)
OPTIM_WRAPPERS = _child(root.OPTIM_WRAPPERS)
OPTIM_WRAPPER_CONSTRUCTORS = _child(root.OPTIM_WRAPPER_CONSTRUCTORS)
RUNNERS = _child(root.RUNNERS)
VISBACKENDS = _child(root.VISBACKENDS)
VISUALIZERS = _child(root.VISUALIZERS)
WEIGHT_INITIALIZERS = _child(root.WEIGHT_INITIALIZERS)


def registered(registry: Registry) -> dict[str, Any]:
    """Return everything that `registry` or its parent holds, by name."""
    registry.import_from_location()
    inherited = registry.parent.module_dict if registry.parent else {}
    return {**inherited, **registry.module_dict}


def look_up(registry: Registry, name: str, where: str) -> Any:
    """Return the class registered as `name`, which may carry a scope (`mmpretrain.X`).

    Unlike `Registry.get`, this never imports a module that `name` spells out, so a name read
    from a model file cannot run code.
    """
    scope, _, key = str(name).rpartition('.')
    if scope == 'mmpretrain':
        import_mmpretrain()
    if scope:
        registry = registry.root.children.get(scope, registry)
    known = registered(registry)
    if key not in known:
        raise MmdaError(
            f"{where}: no component '{name}' is registered. {suggest(key, known)} Your own "
            'components need `custom_imports` in the config, or --import MODULE.'
        )
    return known[key]


def build(
    registry: Registry,
    cfg: Mapping[str, Any],
    where: str,
    kind: type | None = None,
    also_known: Iterable[str] = (),
    **supplied: Any,
) -> Any:
    """Build `cfg['type']` from the rest of `cfg`.

    Args:
        registry: Where to look the type up.
        cfg: The type and its arguments.
        where: The config key, for messages.
        kind: The base class that the type must have.
        also_known: Keys that the caller has handled, to suggest for a misspelt one.
        supplied: Facts that the constructor receives if it names them.
    """
    if not isinstance(cfg, Mapping) or 'type' not in cfg:
        raise MmdaError(f"{where} must be a dict with a 'type', not {cfg!r}.")
    options = dict(cfg)
    factory = look_up(registry, options.pop('type'), where)
    if kind and not (isinstance(factory, type) and issubclass(factory, kind)):
        raise MmdaError(f'{where}: {cfg["type"]} must be a subclass of {kind.__name__}.')
    return construct(factory, options, where, also_known, **supplied)


def construct(
    factory: Callable[..., Any],
    options: Mapping[str, Any],
    where: str,
    also_known: Iterable[str] = (),
    **supplied: Any,
) -> Any:
    """Call `factory` with `options`, turning a misspelt or missing one into a message."""
    named, open_ended = _parameters(factory)
    if not open_ended:
        for key in options:
            check_name(f'key in {where}:', key, {*named, *also_known})
    arguments = {**{key: supplied[key] for key in supplied if key in named}, **options}
    try:
        return factory(**arguments)
    except (TypeError, ValueError, AssertionError) as error:
        raise MmdaError(f'{where}: {error}') from error


def _parameters(factory: Callable[..., Any]) -> tuple[set[str], bool]:
    """Return the names that `factory` takes, following **kwargs up its base classes."""
    if not inspect.isclass(factory):
        chain = [factory]
    else:
        chain = [vars(base)['__init__'] for base in factory.__mro__ if '__init__' in vars(base)]
    named: set[str] = set()
    for function in chain:
        if function.__qualname__ in ('object.__init__', 'Module.__init__'):
            return named, function is object.__init__ and len(chain) > 1
        signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
        kinds = {p.name: p.kind for p in signature.parameters.values()}
        variadic = (inspect.Parameter.VAR_KEYWORD, inspect.Parameter.VAR_POSITIONAL)
        named |= {name for name, kind in kinds.items() if kind not in variadic} - {'self'}
        if inspect.Parameter.VAR_KEYWORD not in kinds.values():
            return named, False
    return named, True


def import_mmpretrain() -> None:
    """Register mmpretrain's parts. This takes seconds, so only code that needs them calls it."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter('ignore')  # about operators that mmcv-lite lacks
            import mmpretrain.models  # noqa: F401
    except (ImportError, TypeError) as error:
        raise MmdaError(
            f'mmpretrain failed to import: {error}\nIf libGL is missing, install it or replace '
            'opencv-python by opencv-python-headless. If transformers and pycocotools are both '
            'installed, remove one. See docs/install.md.'
        ) from error
