import pytest

from mmda.config import dump_config, load_config, phase_configs, with_max_iters
from mmda.errors import MmdaError
from mmda.registry import construct

A2W = 'mmda::dcan/office31_a2w.py'


def child(tmp_path, text, bases=(A2W,)):
    (tmp_path / 'child.py').write_text(f'_base_ = {list(bases)}\n{text}')
    return load_config(tmp_path / 'child.py')


def test_a_new_type_drops_the_old_arguments(tmp_path):
    cfg = child(tmp_path, "optim_wrapper = dict(optimizer=dict(type='Adam', lr=1))")
    assert cfg['optim_wrapper']['optimizer'] == dict(type='Adam', lr=1)


def test_a_child_can_read_and_change_its_base(tmp_path):
    text = (
        '_base_.data.batch_size = 8\ntrain_cfg = dict(val_interval={{_base_.train_cfg.max_iters}})'
    )
    cfg = child(tmp_path, text)
    assert (cfg['data']['batch_size'], cfg['train_cfg']['val_interval']) == (8, 20000)


def test_two_bases_can_both_define_the_model(tmp_path):
    cfg = child(tmp_path, '', [A2W, 'mmda::_base_/methods/mcc.py'])
    assert {'entropy', 'confusion'} <= cfg['model']['losses'].keys()


def test_a_loss_added_by_a_child_stays_out_of_pretraining(tmp_path):
    text = "model = dict(losses=dict(mine=dict(type='TargetEntropy')))"
    phases = phase_configs(with_max_iters(child(tmp_path, text, ['mmda::adnt/office31.py']), 5))
    assert list(phases['pretrain']['model']['losses']) == ['ce']
    assert 'mine' in phases['adapt']['model']['losses']
    assert [phase['train_cfg']['max_iters'] for phase in phases.values()] == [5, 5]


def test_max_iters_scales_mmengines_schedules(tmp_path):
    cfg = child(tmp_path, "param_scheduler = dict(type='MultiStepLR', milestones=[10000])")
    assert with_max_iters(cfg, 100)['param_scheduler']['milestones'] == [50]


def test_a_dumped_config_reads_back_the_same(tmp_path):
    cfg = load_config(
        'mmda::adnt/office31_fast.py',
        {'task.root': tmp_path / "it's", 'cache.gigabytes': float('inf')},
    )
    (tmp_path / 'config.py').write_text(dump_config(cfg))
    assert load_config(tmp_path / 'config.py') == cfg


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('model = dict(losses=dict(entropi=None))', "Did you mean 'entropy'"),
        ('model = dict(losses=dict(entropi=dict(weight=1)))', "Did you mean 'entropy'"),
        ('optim_wraper = dict()', "Did you mean 'optim_wrapper'"),
        ('model = dict(', 'SyntaxError'),
        ("custom_imports = dict(imports=['absent_module'])", 'beside the config'),
    ],
)
def test_a_slip_in_a_config_is_named(tmp_path, text, message):
    with pytest.raises(MmdaError, match=message):
        child(tmp_path, text)


def test_a_misspelt_config_name_gets_the_nearest():
    with pytest.raises(MmdaError, match=r"Did you mean 'office31_fast\.py'"):
        load_config('mmda::dcan/office31_fsat.py')


def test_a_part_may_be_annotated_with_names_that_only_type_checkers_import():
    class Mine:
        def __init__(self, width: Width):  # noqa: F821
            self.width = width

    assert construct(Mine, dict(width=3), 'mine').width == 3
