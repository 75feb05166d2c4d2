"""The commands and their flags. Each flag's `dest` is an argument of the function called."""

import argparse
import ast
from typing import Any

from mmda.version import __version__

_WORDS = {'true': True, 'false': False, 'none': None}


def make_parser() -> argparse.ArgumentParser:
    """Return the parser of every command."""
    parser = argparse.ArgumentParser(
        prog='mmda', description='Unsupervised domain adaptation for image classifiers.'
    )
    parser.add_argument('--version', action='version', version=f'mmda {__version__}')
    commands = parser.add_subparsers(required=True, metavar='COMMAND')
    for name, (call, add_flags, text) in _COMMANDS.items():
        # A flag that is not given is left to the function's own default.
        command = commands.add_parser(
            name, help=text, description=text, argument_default=argparse.SUPPRESS
        )
        command.set_defaults(call=call)
        add_flags(command)
    return parser


def _train(parser: argparse.ArgumentParser) -> None:
    _config(parser)
    parser.add_argument('--max-iters', type=int, metavar='N', help='the steps of each phase')
    parser.add_argument('--resume', action='store_true', help='go on from the newest checkpoint')


def _test(parser: argparse.ArgumentParser) -> None:
    _config(parser)
    parser.add_argument('checkpoint', help='a .pth checkpoint, model.safetensors or a run folder')


def _config(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('config', help='a config file, or mmda::dcan/office31_a2w.py for a shipped one')
    _data_root(parser)
    add('--source', dest='sources', action='append', metavar='NAME', help='a source; repeatable')
    add('--target', metavar='NAME', help='the target; given alone, all other domains are sources')
    add('--work-dir', metavar='DIR', help="the run's folder")
    add('--seed', type=int)
    _cfg_options(parser)
    add('--launcher', choices=['none', 'pytorch', 'slurm', 'mpi'], help='for several processes')


def _data_root(parser: argparse.ArgumentParser) -> None:
    text = 'the folder that holds office31/ and the others (default: $MMDA_DATA, else data)'
    parser.add_argument('--data-root', metavar='DIR', help=text)


def _cfg_options(parser: argparse.ArgumentParser) -> None:
    text = 'config values to replace, such as data.batch_size=16'
    parser.add_argument(
        '--cfg-options', nargs='+', action=_Settings, metavar='KEY=VALUE', help=text
    )


class _Settings(argparse.Action):
    """Collects KEY=VALUE pairs in a dict. mmengine's DictAction would import torch for --help."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option: Any = None) -> None:
        settings = getattr(namespace, self.dest, {})
        for pair in values:
            key, equals, text = pair.partition('=')
            if not equals:
                parser.error(f"{option} takes KEY=VALUE, not '{pair}'")
            settings[key] = _value(text)
        setattr(namespace, self.dest, settings)


def _value(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        if text.startswith('[') and text.endswith(']'):
            return [_value(item.strip()) for item in text[1:-1].split(',')]
        return float(text) if text in ('inf', 'nan') else _WORDS.get(text.lower(), text)


_COMMANDS = {
    'train': ('train:train', _train, 'Train a config.'),
    'test': ('test:test', _test, "Score a trained model on a config's target."),
}
