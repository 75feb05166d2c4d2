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
        if name != 'list':
            text = 'write even where another file is in the way; that file is renamed, not lost'
            command.add_argument('--force', action='store_true', help=text)
    return parser


def _train(parser: argparse.ArgumentParser) -> None:
    _config(parser)
    add = parser.add_argument
    add('--max-iters', type=int, metavar='N', help='the steps of each phase')
    add('--resume', nargs='?', const=True, metavar='auto', help='go on from the newest checkpoint')
    add('--amp', action='store_true', help='train in mixed precision')


def _test(parser: argparse.ArgumentParser) -> None:
    _config(parser)
    parser.add_argument('checkpoint', help='a .pth checkpoint, model.safetensors or a run folder')


def _adapt(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    text = 'labelled images: class folders, a list file or a CSV of path and label'
    several: dict[str, Any] = dict(nargs='+', action='extend', metavar='DIR')
    add('--source', default=None, help=f'{text}; optional with --classes or --model', **several)
    add('--target', required=True, help='unlabelled images, flat or nested', **several)
    add('--out', required=True, metavar='DIR', help='the folder for the model and its report')
    add('--test', help='labelled target images, used for scoring only', **several)
    text = 'a few labelled target images to learn from; repeatable'
    add('--labels', nargs='+', action='extend', metavar='FILE_OR_DIR', help=text)
    add('--classes', metavar='FILE', help='class names, one a line, with optional descriptions')
    add('--model', metavar='FILE', help='a model file to go on from')
    add('--unknown', action='store_true', help='let the model answer (unknown)')
    add('--fast', action='store_true', help='use a small encoder, for a slow machine')
    text = 'how an image of another shape is made to fit the model'
    add('--fit', choices=['squash', 'crop', 'pad'], help=text)
    add('--method', metavar='NAME', help='a method from `mmda list methods`')
    add('--backbone', metavar='NAME', help='a timm or mmpretrain model')
    add('--weights', metavar='FILE', help="the backbone's weights, instead of a download")
    add('--thorough', action='store_true', help='fine-tune the backbone too; best with a GPU')
    add('--seed', type=int)
    add('--max-iters', type=int, metavar='N', help='the steps of each phase')
    add('--resume', action='store_true', help='go on from the newest checkpoint')
    _device(parser)
    _cfg_options(parser)


def _label(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('run', metavar='RUN', help="a finished run's folder")
    text = 'how many more images to teach the model with (default: 30, or 3 a class if more)'
    add('--teach', type=int, metavar='N', help=text)
    text = 'how many more random images to measure its accuracy with (default: 50)'
    add('--check', type=int, metavar='N', help=text)
    add('--csv', metavar='FILE', help='write the list to fill in elsewhere, in place of the page')
    add('--port', type=int, metavar='N', help="the page's port on 127.0.0.1 (default: a free one)")
    add('--no-browser', dest='browser', action='store_false', help="only print the page's address")
    _data_root(parser)
    _device(parser)
    _imports(parser)


def _predict(parser: argparse.ArgumentParser) -> None:
    _model(parser)
    add = parser.add_argument
    add('paths', nargs='+', metavar='PATH', help='image files, or folders to search')
    add('--out', metavar='FILE.csv', help='where to write (default: standard output)')
    add('--top-k', type=int, metavar='K', help='also give the next most probable classes')
    text = 'from 0 to 1; below it, label is left empty and only the column guess is filled'
    add('--min-confidence', type=float, metavar='X', help=text)
    add('--features', action='store_true', help="also give the classifier's input")
    add('--precision', choices=['auto', 'float32'], help='default: the fastest')
    _device(parser)


def _distill(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('run', metavar='RUN', help='the folder of a finished run, whose model teaches')
    add('--out', required=True, metavar='DIR', help='the folder for the small model')
    add('--backbone', metavar='NAME', help='a timm or mmpretrain model (default: DINOv2-S)')
    add('--weights', metavar='FILE', help="the backbone's weights, instead of a download")
    _data_root(parser)
    _imports(parser)
    _device(parser)
    _cfg_options(parser)


def _export(parser: argparse.ArgumentParser) -> None:
    _model(parser)
    add = parser.add_argument
    add('--onnx', required=True, metavar='FILE', help='the file to write')
    add('--int8', action='store_true', help='a quarter of the size, if its answers still agree')
    text = "images to calibrate and check --int8 on (default: the run's target images)"
    add('--images', nargs='+', metavar='PATH', help=text)


def _benchmark(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('configs', nargs='+', metavar='CONFIG')
    add('--out', required=True, metavar='DIR', help='the folder for the runs and the tables')
    text = "SOURCE[+SOURCE]:TARGET[:TEST], 'pairs' or 'leave-one-out' (default: the config's own)"
    add('--tasks', nargs='+', metavar='TASK', help=text)
    add('--seeds', nargs='+', type=int, metavar='N')
    text = 'values to try in every combination, such as model.losses.entropy.weight=[0.1,0.3]'
    add('--grid', nargs='+', action=_Settings, metavar='KEY=[VALUES]', help=text)
    text = "how many target images to label and teach with, such as 0 10 30; 'auto' as `label` does"
    add('--labels', nargs='+', metavar='N', help=text)
    text = 'which images --labels takes; no-source is chosen, without the source (default: chosen)'
    add('--labellers', nargs='+', choices=['chosen', 'random', 'no-source'], help=text)
    add('--names', nargs='+', metavar='NAME', help='what the table by task calls each config')
    add('--gpus', nargs='+', metavar='ID', help='GPUs to spread the runs over, one run on each')
    add('--max-iters', type=int, metavar='N', help='the steps of each phase')
    _data_root(parser)
    _cfg_options(parser)


def _report(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('runs', nargs='+', metavar='RUN', help='a run folder, several, or a benchmark folder')
    add('--out', metavar='FILE.html', help='default: report.html, or comparison.html, in the first')
    _data_root(parser)
    _device(parser)
    _imports(parser)


def _download(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('name', metavar='NAME', help='a data set from `mmda list datasets`')
    text = 'unpack files fetched by hand instead'
    parser.add_argument('--archive', dest='archives', nargs='+', metavar='FILE', help=text)
    _data_root(parser)


def _list(parser: argparse.ArgumentParser) -> None:
    kinds = ['methods', 'components', 'configs', 'datasets']
    parser.add_argument('kind', nargs='?', choices=kinds, default=None, help='default: everything')
    _imports(parser)


def _model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('model', metavar='MODEL', help='model.safetensors, or a run folder')
    parser.add_argument('--domain', help='where the images are from (default: the target)')
    _imports(parser)


def _imports(parser: argparse.ArgumentParser) -> None:
    text = 'a module that registers your own components; repeatable'
    parser.add_argument('--import', dest='imports', action='append', metavar='MODULE', help=text)


def _device(parser: argparse.ArgumentParser, dest: str = 'on_device') -> None:
    """`main` takes `on_device` for itself; a config's own `device` needs an argument to beat it."""
    text = 'cpu, cuda, cuda:N or mps (default: the fastest)'
    parser.add_argument('--device', dest=dest, metavar='NAME', help=text)


def _config(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('config', help='a config file, or mmda::dcan/office31_a2w.py for a shipped one')
    _data_root(parser)
    add('--source', dest='sources', action='append', metavar='NAME', help='a source; repeatable')
    add('--target', metavar='NAME', help='the target; given alone, all other domains are sources')
    add('--work-dir', metavar='DIR', help="the run's folder")
    add('--seed', type=int)
    _cfg_options(parser)
    _device(parser, 'device')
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
    except ValueError, SyntaxError:
        if text.startswith('[') and text.endswith(']'):
            return [_value(item.strip()) for item in text[1:-1].split(',')]
        return float(text) if text in ('inf', 'nan') else _WORDS.get(text.lower(), text)


_COMMANDS = {
    'adapt': ('adapt:adapt', _adapt, 'Adapt from your labelled folder to your unlabelled one.'),
    'label': ('label:label', _label, 'Label a few images, to mend a model and measure it.'),
    'predict': ('predict_files:predict_files', _predict, 'Label images with a trained model.'),
    'distill': ('distill:distill', _distill, "Copy a run's model into a small, fast one."),
    'export': ('export:export', _export, 'Export a trained model to ONNX.'),
    'train': ('train:train', _train, 'Train a config.'),
    'test': ('test:test', _test, "Score a trained model on a config's target."),
    'benchmark': ('benchmark:benchmark', _benchmark, 'Run configs by tasks by seeds, to tables.'),
    'report': ('report:report', _report, 'Show what adaptation did, in one HTML file.'),
    'download': ('download:download', _download, 'Fetch and unpack a benchmark data set.'),
    'list': ('catalogue:show', _list, 'List methods, components, configs and data sets.'),
}
