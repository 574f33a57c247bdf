"""Global average pooling against a fully connected head (the NIN paper, section 4.6)."""

from experiment import Experiment

experiment = Experiment(__doc__)
for family, options in (("nin", {"dropout": 0.5}), ("convnet", {})):
    for head in ("fc", "fc_dropout", "gap"):
        print(family, head, experiment.test_error(experiment.train(family, None, head=head, **options)), flush=True)
