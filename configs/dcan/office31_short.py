"""DCAN on Office-31 with stage 4 gated and trained, for a CPU. Tuned on A->W."""

_base_ = ['./office31_fast.py']

phases = dict(
    head=dict(train_cfg=dict(max_iters=700)),
    gates=None,
    stage_4=dict(
        data=dict(views=2),
        optim_wrapper=dict(
            optimizer=dict(lr=0.01, weight_decay=0.003),
            paramwise_cfg=dict(
                custom_keys={
                    'backbone.layer4': dict(lr_mult=0.1),
                    'backbone.gates': dict(lr_mult=3),
                }
            ),
        ),
        train_cfg=dict(max_iters=300, val_interval=100),
    ),
)
