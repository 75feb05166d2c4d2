"""mmda works, or says why not, where something is missing or differs from Linux."""

import os
import subprocess
import sys

import pytest
from helpers import assert_same_run, command, read_csv, tiny, train

import mmda
from mmda import hardware
from mmda.config import dump_config, override
from mmda.errors import MmdaError

DCAN = 'mmda::dcan/office31.py'
AS_ON_MACOS = """
import multiprocessing, os, platform, sys
import mmda

if __name__ == '__main__':
    multiprocessing.set_start_method('spawn')
    del os.sched_getaffinity
    platform.libc_ver = lambda: ('', '')
    mmda.train(sys.argv[1], work_dir=sys.argv[2])
    assert 'mmpretrain' not in sys.modules
"""
WITHOUT_A_MAIN_GUARD = """
import sys
import mmda

print('The script began.')
mmda.train(sys.argv[1], work_dir=sys.argv[2])
mmda.load(sys.argv[2], workers=1).predict([sys.argv[3]] * 20)
"""


@pytest.mark.skipif(sys.platform != 'linux', reason='other systems need the guard')
def test_workers_do_not_run_a_script_again(data_root, tmp_path):
    (tmp_path / 'job.py').write_text(
        dump_config(tiny(DCAN, data_root, 3, {'data': dict(workers=1)}))
    )
    (tmp_path / 'script.py').write_text(WITHOUT_A_MAIN_GUARD)
    paths = (tmp_path / name for name in ('script.py', 'job.py', 'run'))
    line = [sys.executable, *paths, data_root / 'office31/webcam']
    done = subprocess.run(line, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count('The script began.') == 1


@pytest.mark.skipif(hardware.device().type != 'cpu', reason='bit-identity is promised on a CPU')
def test_spawned_workers_without_glibc_train_the_same(data_root, tmp_path):
    cfg = tiny(DCAN, data_root, 3)
    train(cfg, tmp_path / 'alone')
    (tmp_path / 'job.py').write_text(dump_config(override(cfg, 'data.workers', 1)))
    (tmp_path / 'script.py').write_text(AS_ON_MACOS)
    paths = (tmp_path / name for name in ('script.py', 'job.py', 'spawned'))
    subprocess.run([sys.executable, *paths], check=True, timeout=300)
    assert_same_run(tmp_path / 'alone', tmp_path / 'spawned')


def test_decoding_in_processes_predicts_the_same(data_root, tmp_path, monkeypatch):
    train(tiny(DCAN, data_root, 1), tmp_path)
    monkeypatch.setattr(hardware, 'inference_rows', lambda _: 2)
    paths = [row['path'] for row in read_csv(tmp_path / 'predictions.csv')] * 2
    paths.insert(3, str(tmp_path / 'results.json'))
    threads, processes = (mmda.load(tmp_path, workers=n).predict(paths) for n in (0, 2))
    assert threads == processes
    assert [p.path for p in threads if p.error] == [paths[3]]


def test_without_a_compiler_training_is_eager(data_root, tmp_path, monkeypatch):
    monkeypatch.setenv('CXX', 'absent')
    monkeypatch.setattr(hardware, '_WORK_THAT_REPAYS_COMPILING', dict(cpu=0, cuda=0))
    cfg = tiny(DCAN, data_root, 1, dict(precision='bfloat16'))
    assert train(cfg, tmp_path / 'auto')['provenance']['compiled'] is False
    with pytest.raises(MmdaError, match=r'Install g\+\+'):
        train(override(cfg, 'compile', True), tmp_path / 'forced')


def test_without_libgl_the_message_names_the_remedy(tmp_path):
    (tmp_path / 'cv2.py').write_text("raise ImportError('libGL.so.1: cannot open shared object')")
    path = os.pathsep.join([str(tmp_path), *sys.path])
    done = command('train', DCAN, env=os.environ | dict(PYTHONPATH=path))
    assert 'opencv-python-headless' in done.stderr
    assert 'Traceback' not in done.stderr
