import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import REPO, assert_same_run, checkpoint, read_csv, tiny, train

from mmda.config import dump_config, override

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason='these run gloo on the CPU')

WATCHER = """
import os
import torch
from mmengine.hooks import Hook
from mmda.registry import HOOKS

@HOOKS.register_module()
class Watcher(Hook):
    def before_train_iter(self, runner, batch_idx, data_batch):
        if runner.rank == 1 and str(batch_idx) == os.environ.get('DIE_AT'):
            os._exit(1)

    def after_train(self, runner):
        torch.save(dict(runner.model.state_dict()), runner.folder.path / f'rank{runner.rank}.pt')
"""


def launch(cfg, folder, *flags, **environment):
    (folder.parent / 'watcher.py').write_text(WATCHER)
    watched = dict(custom_imports=dict(imports=['watcher']), custom_hooks=[dict(type='Watcher')])
    (folder.parent / 'job.py').write_text(dump_config(cfg | watched))
    script = ['bash', REPO / 'tools/dist_train.sh', folder.parent / 'job.py', '2']
    path = f'{Path(sys.executable).parent}{os.pathsep}{os.environ["PATH"]}'
    return subprocess.run(
        [*script, '--work-dir', folder, *flags],
        env=dict(os.environ, PATH=path, **environment),
        capture_output=True,
        text=True,
        timeout=240,
    )


def test_two_processes_stay_equal_and_survive_a_dead_one(data_root, tmp_path):
    options = dict(
        precision='float32',
        # Without batch statistics or attention, two processes equal one with both batches.
        model=dict(
            head=dict(type='LinearHead'), necks=dict(norm=None, cadm=dict(attention='uniform'))
        ),
        phases=dict(pretrain=dict(model=dict(necks=dict(norm=None)))),
        default_hooks=dict(checkpoint=dict(interval=1)),
    )
    cfg = tiny('mmda::adnt/office31.py', data_root, 3, options)
    done = launch(cfg, tmp_path / 'two')
    assert done.returncode == 0, done.stderr
    first, second = (torch.load(tmp_path / f'two/rank{rank}.pt') for rank in (0, 1))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    assert len({row['path'] for row in read_csv(tmp_path / 'two/predictions.csv')}) == 18
    results = json.loads((tmp_path / 'two/results.json').read_text())
    assert sum(results['evaluations'][-1]['histogram']) == 18

    train(override(cfg, 'data.batch_size', 8), tmp_path / 'one')
    alone = checkpoint(tmp_path / 'one')['state_dict']
    for name in ('necks.memory.memory.means', 'necks.cadm.style.value'):
        torch.testing.assert_close(first[name], alone[name], rtol=1e-3, atol=1e-4)

    assert launch(cfg, tmp_path / 'dead', DIE_AT='4').returncode != 0
    assert launch(cfg, tmp_path / 'dead', '--resume').returncode == 0
    assert_same_run(tmp_path / 'two', tmp_path / 'dead')
